import { cpSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { parse } from 'yaml';
import { chart, everyFeature, helm, rendered } from '../support/chart.ts';
import { startCluster } from '../support/cluster.ts';
import { certificate, condition, intermediate, issuer, kinds, namespace, pki, toYaml } from '../support/manifests.ts';
import { run, scratch, start, until } from '../support/processes.ts';
import { program, repository } from '../support/programs.ts';
import { request } from '../support/servers/stub.ts';
import { importInto, safe } from '../support/safe.ts';
import { simulate } from '../support/world.ts';
import { temporaryFile } from '../support/x509.ts';

const granted = (objects) =>
  objects
    .filter(({ metadata }) => !/-(view|edit)$/.test(metadata.name))
    .flatMap(({ rules = [] }) => rules.flatMap(({ resources }) => resources));

describe('the chart', () => {
  it('grants no tokens and no workloads by default, and less for each feature that is off', async () => {
    const [usual, all] = [granted(await rendered()), granted(await rendered(everyFeature))];
    expect(usual.join()).not.toMatch(/serviceaccounts|deployments|\*/);
    expect(all).toEqual(expect.arrayContaining(['deployments', 'services', 'certificaterequests']));
    const least = granted(
      await rendered({ bundles: false, injection: false, ingressAnnotations: false, probes: false }),
    );
    expect([...new Set(least.map((resource) => resource.split('/')[0]))].sort().join(' ')).toBe(
      'certificates certificatetrees clusterissuers events issuers keyproviders leases namespaces secrets',
    );
  });

  it('has nothing cluster-wide for one namespace, and no RBAC for those who bring their own', async () => {
    expect(
      (await rendered({ singleNamespace: true, ...everyFeature })).filter(({ metadata }) => !metadata.namespace),
    ).toEqual([]);
    const own = await rendered({ rbac: { create: false }, serviceAccount: { create: false, name: 'mine' } });
    expect(own.map(({ kind }) => kind).sort()).toEqual(['Deployment', 'PodDisruptionBudget']);
  });

  it.each([{ restart: true }, { replicas: 'two' }, { rbac: { tokensFor: [{ name: 'a' }] } }])(
    'refuses the values %j',
    async (values) => {
      await expect(rendered(values)).rejects.toThrow("values don't meet the specifications");
    },
  );

  it('wraps the alerts and the dashboard', async () => {
    const objects = await rendered({
      monitoring: { podMonitor: true, alerts: true, dashboard: true, labels: { release: 'p' } },
    });
    const of = (kind) => objects.find((object) => object.kind === kind);
    expect(of('PrometheusRule').spec).toEqual(parse(readFileSync(join(chart, 'files', 'alerts.yaml'), 'utf8')));
    expect([
      JSON.parse(of('ConfigMap').data['perennial.json']).title,
      of('PodMonitor').metadata.labels.release,
    ]).toEqual(['Perennial', 'p']);
  });
});

describe('on a cluster', () => {
  let cluster;
  beforeAll(async () => (cluster = await startCluster({ install: false })));
  afterAll(() => cluster?.stop());
  const succeeds = async (call) =>
    expect(await call).toMatchObject({ code: 0, stderr: expect.not.stringMatching(/PodSecurity|Error/) });
  const release = (verb, values) =>
    helm(
      [verb, 'perennial', ...(values ? [chart] : []), '-n', 'perennial', '--kubeconfig', cluster.kubeconfig],
      values,
    );
  const deployed = async () =>
    JSON.parse((await cluster.kubectl(['get', 'deployment', 'perennial', '-n', 'perennial', '-o', 'json'])).stdout)
      .spec;

  /** As near to its Pod as it gets without a container engine: the image's files, read-only, and the Pod's arguments and login. */
  async function startPod() {
    const [image, account] = [scratch(), scratch()];
    for (const file of ['dist', 'package.json'])
      cpSync(join(repository, file), join(image, file), { recursive: true, filter: (path) => !path.includes('types') });
    const files = {
      token: await cluster.tokenOf('perennial', 'perennial'),
      'ca.crt': cluster.ca,
      namespace: 'perennial',
    };
    mkdirSync(join(account, 'secrets/kubernetes.io/serviceaccount'), { recursive: true });
    for (const [file, text] of Object.entries(files))
      writeFileSync(join(account, 'secrets/kubernetes.io/serviceaccount', file), text);
    const args = (await deployed()).template.spec.containers[0].args.map((arg) =>
      arg.replace(/=.*:(9402|8089|10250)$/, '=127.0.0.1:0'),
    );
    const script = `mount --bind ${account} /var/run && mount --bind -o ro ${image} ${image} && cd ${image} && exec "$0" "$@"`;
    const env = {
      PATH: process.env.PATH,
      HOME: image,
      TMPDIR: image,
      KUBERNETES_SERVICE_HOST: '127.0.0.1',
      KUBERNETES_SERVICE_PORT: new URL(cluster.server).port,
    };
    const pod = start('unshare', ['-rm', 'sh', '-c', script, process.execPath, 'dist/perennial.js', ...args], { env });
    onTestFinished(() => pod.stop());
    await until(() => pod.output.includes('Watching')).catch(() => expect.fail(pod.output));
    return {
      ...pod,
      log: () => pod.output,
      get: (path) => request(`http://127.0.0.1:${/metrics on port (\d+)/.exec(pod.output)[1]}${path}`),
    };
  }
  const issue = async (name) => {
    await until(
      async () => (await cluster.kubectl(['apply', '-f', '-'], toYaml([...pki(), certificate(name)]))).code === 0,
    );
    await until(
      async () =>
        condition(await cluster.store.get(kinds.Certificate, { namespace: 'default', name }), 'Ready').status ===
        'True',
    );
  };

  it('installs, upgrades and uninstalls under the restricted profile, and keeps the CRDs and every Secret', async () => {
    const restricted = Object.fromEntries(
      ['enforce', 'warn'].map((mode) => [`pod-security.kubernetes.io/${mode}`, 'restricted']),
    );
    await succeeds(cluster.kubectl(['apply', '-f', '-'], toYaml([namespace('perennial', restricted)])));
    const upgraded = { ...everyFeature, certManager: { serve: true } };
    for (const [verb, values] of [
      ['install', {}],
      ['upgrade', upgraded],
    ]) {
      await succeeds(release(verb, values));
      const { replicas, template } = await deployed();
      const asPod = {
        apiVersion: 'v1',
        kind: 'Pod',
        metadata: { name: 'p', namespace: 'perennial' },
        spec: template.spec,
      };
      await succeeds(cluster.kubectl(['create', '--dry-run=server', '-f', '-'], toYaml([asPod])));
      const pod = await startPod();
      await issue(verb);
      expect([replicas, (await pod.get('/readyz')).status, (await pod.get('/healthz')).status]).toEqual([2, 200, 200]);
      expect((await pod.get('/metrics')).body).toMatch(
        /perennial_outside_call_seconds_count\{service="kubernetes",result="2xx"\} \d/,
      );
      expect(await pod.stop()).toBe(0);
      expect(
        pod
          .log()
          .trim()
          .split('\n')
          .map((line) => JSON.parse(line))
          .filter(({ msg }) => /forbidden/.test(msg)),
      ).toEqual([]);
    }
    const kept = () => cluster.kubectl(['get', 'crd,percert,secret', '-o', 'name']);
    const before = await kept();
    await succeeds(release('uninstall'));
    expect([await kept(), before.stdout]).toEqual([before, expect.stringContaining('secret/root')]);
    expect(before.stdout).toContain('certificaterequests.cert-manager.io');
    expect((await cluster.kubectl(['get', 'deployment,serviceaccount', '-n', 'perennial', '-o', 'name'])).stdout).toBe(
      '',
    );
  });

  it('runs from the plain manifests too', async () => {
    await succeeds(
      cluster.kubectl([
        'apply',
        '-f',
        join(chart, 'files', 'crds.yaml'),
        '-f',
        join(repository, 'deploy', 'perennial.yaml'),
      ]),
    );
    await startPod();
    await issue('plain');
  });
});

it("gives Argo CD each object's health", async () => {
  const { data } = parse(readFileSync(join(repository, 'deploy', 'argocd-health.yaml'), 'utf8'));
  const table = (value) =>
    typeof value === 'object'
      ? `{${Object.entries(value).flatMap(([key, inner]) => (inner === undefined ? [] : `[${Array.isArray(value) ? Number(key) + 1 : JSON.stringify(key)}]=${table(inner)}`))}}`
      : JSON.stringify(value);
  const health = async (object) => {
    const check = data[`resource.customizations.health.perennial.dev_${object.kind}`];
    return (
      await run(program('lua'), [temporaryFile(`obj=${table(object)}\nio.write((function() ${check} end)().status)`)])
    ).stdout;
  };
  const world = await simulate([
    ...pki(),
    certificate('early', { issuerRef: { name: 'later' } }),
    certificate('wrong', { ipAddresses: ['x'] }),
  ]);
  const root = world.get('Certificate', 'root');
  const edited = { ...root, metadata: { generation: 2 } };
  const objects = [
    root,
    world.get('Issuer', 'ca'),
    certificate('new'),
    edited,
    ...['early', 'wrong'].map((name) => world.get('Certificate', name)),
  ];
  expect((await Promise.all(objects.map(health))).join(' ')).toBe(
    'Healthy Healthy Progressing Progressing Progressing Degraded',
  );

  const waiting = await simulate([
    issuer('safe', { offline: {} }),
    intermediate('ca', { issuerRef: { name: 'safe' } }),
  ]);
  const inSafe = safe('Root', { now: () => waiting.now });
  const steps = [
    () => undefined,
    () => importInto(waiting, 'ca', [inSafe.sign(waiting.status('ca').offline.request), inSafe.cert]),
    () => waiting.request('ca', 'renew'),
    () => waiting.delete('Secret', 'ca'),
  ];
  const seen = [];
  for (const step of steps) {
    await step();
    seen.push(await health(waiting.get('Certificate', 'ca')));
  }
  expect(seen).toEqual(['Suspended', 'Healthy', 'Healthy', 'Degraded']);
  expect(Object.keys(data)).toHaveLength(6);
});

it('has workflows that actionlint accepts', async () => {
  const files = ['test', 'release'].map((name) => join(repository, '.github', 'workflows', `${name}.yaml`));
  expect(await run(program('actionlint'), files)).toMatchObject({ code: 0 });
});
