import { afterAll, beforeAll, expect, it, onTestFailed, onTestFinished } from 'vitest';
import { startCluster } from '../support/cluster.ts';
import { toYaml } from '../support/manifests.ts';
import { freePort } from '../support/ports.ts';
import { command, scratch, start, until } from '../support/processes.ts';
import { program, repository } from '../support/programs.ts';
import { startBind } from '../support/servers/bind.ts';
import { startPebble } from '../support/servers/pebble.ts';
import { request, serve, serverIdentity } from '../support/servers/stub.ts';
import { commands, tutorial } from '../support/tutorial.ts';
import { temporaryFile } from '../support/x509.ts';

let cluster, bind, staging, production, shop, traefik, httpsPort;

/** What the page expects the reader to have: a cluster with Traefik and a Service, a name that leads there, and a CA. */
beforeAll(async () => {
  [cluster, bind, httpsPort] = await Promise.all([startCluster({ install: false }), startBind(), freePort()]);
  staging = await startPebble(bind);
  const { httpPort } = staging;
  production = await startPebble(bind, { httpPort });
  shop = await serve(() => ({ body: 'The shop' }));
  const ports = [{ name: 'http', port: Number(new URL(shop.url).port) }];
  const given = [
    {
      apiVersion: 'networking.k8s.io/v1',
      kind: 'IngressClass',
      metadata: { name: 'traefik' },
      spec: { controller: 'traefik.io/ingress-controller' },
    },
    {
      apiVersion: 'v1',
      kind: 'Service',
      metadata: { name: 'shop' },
      spec: { type: 'ExternalName', externalName: 'localhost', ports },
    },
  ];
  expect(await cluster.kubectl(['apply', '-f', '-'], toYaml(given))).toMatchObject({ code: 0 });
  const settings = {
    'global.checkNewVersion': false,
    'global.sendAnonymousUsage': false,
    accessLog: true,
    'ping.entryPoint': 'web',
    'entryPoints.web.address': `127.0.0.1:${httpPort}`,
    'entryPoints.websecure.address': `127.0.0.1:${httpsPort}`,
    'entryPoints.websecure.http.tls': true,
    'providers.providersThrottleDuration': '100ms',
    'providers.kubernetesIngress.endpoint': cluster.server,
    'providers.kubernetesIngress.token': cluster.token,
    'providers.kubernetesIngress.certAuthFilePath': temporaryFile(cluster.ca),
    'providers.kubernetesIngress.allowExternalNameServices': true,
  };
  const flags = Object.entries(settings).map(([name, value]) => `--${name}=${value}`);
  traefik = start(program('traefik'), flags, { env: { HOME: scratch() } });
  await until(async () => (await request(`http://127.0.0.1:${httpPort}/ping`)).status === 200);
});
afterAll(() => {
  shop?.close();
  return Promise.all([traefik?.stop('SIGKILL'), ...[cluster, staging, production, bind].map((one) => one?.stop())]);
});

const listed = async (...args) => JSON.parse((await cluster.kubectl(['get', ...args, '-o', 'json'])).stdout).items;

/** In the place of a kubelet. The self-check would need port 80 and the system's resolver. */
async function startPod() {
  const [deployment] = await listed('deployments', '-n', 'perennial');
  const { containers, serviceAccountName } = deployment.spec.template.spec;
  const port = await freePort();
  const args = containers[0].args.map((arg) =>
    arg.replace(/=.*:9402$/, '=127.0.0.1:0').replace(/=.*:8089$/, `=127.0.0.1:${port}`),
  );
  const env = {
    KUBECONFIG: cluster.kubeconfigOf(await cluster.tokenOf('perennial', serviceAccountName)),
    NODE_EXTRA_CA_CERTS: temporaryFile(serverIdentity().ca),
  };
  const pod = start(process.execPath, [command, ...args, '--http01-self-check=false'], { env });
  onTestFailed(() => console.error(pod.output));
  onTestFinished(() => pod.stop());
}

it('gets a certificate for an Ingress from a staging CA, and then from the one that clients trust', async () => {
  // Every connection of curl's leads to Traefik, and it trusts only the production CA.
  const curl = [program('curl'), '--connect-to', `::127.0.0.1:${httpsPort}`];
  const page = tutorial('ingress.md', {
    substitutions: {
      'https://acme-staging-v02.api.letsencrypt.org/directory': `${staging.front.url}/dir`,
      'https://acme-v02.api.letsencrypt.org/directory': `${production.front.url}/dir`,
      'www.example.com': 'www.example.test',
    },
    cwd: repository,
    bin: commands({
      curl: [...curl, '--cacert', temporaryFile(await production.root())],
      helm: [program('helm')],
      kubectl: [program('kubectl')],
    }),
    env: { KUBECONFIG: cluster.kubeconfig },
  });
  // Before anything runs, so that an edit of the page cannot send a request to a real CA.
  expect(page.script).not.toMatch(/https?:\/\/(?!127\.0\.0\.1:|www\.example\.test)/);
  const visit = async (ca) =>
    request(`https://127.0.0.1:${httpsPort}`, { headers: { host: 'www.example.test' }, ca: await ca.root() });

  await page.through('helm install');
  await startPod();
  await page.through('perennial explain');
  expect(await until(() => visit(staging))).toMatchObject({ status: 200, body: 'The shop' });
  await page.finish();

  expect(await visit(production)).toMatchObject({ status: 200, body: 'The shop' });
  expect(traefik.output).toMatch(/GET \/.well-known\/acme-challenge\/\S+ HTTP\/1.1" 200/);
  await until(async () => (await listed('ingresses')).length === 1);
});
