import { rootCertificates } from 'node:tls';
import { describe, expect, it } from 'vitest';
import { everyFeature, rendered } from '../support/chart.ts';

async function render(values: object) {
  const objects = await rendered(values);
  const of = (kind: string) => objects.find((object) => object.kind === kind);
  const { spec } = of('Deployment');
  return { of, spec, pod: spec.template.spec, container: spec.template.spec.containers[0] };
}
const digest = `sha256:${'ab'.repeat(32)}`;
const [root, otherRoot] = rootCertificates;

describe("the chart's values", () => {
  it('pin the image', async () => {
    expect((await render({ image: { digest } })).container.image).toBe(`perennial@${digest}`);
    expect((await render({ image: { digest, tag: 'a' } })).container.image).toBe(`perennial:a@${digest}`);
  });

  it("leave the kubelet its port on the node's network, and roll without a spare node", async () => {
    const { spec, pod, container } = await render({ ...everyFeature, hostNetwork: true, ports: { metrics: 19402 } });
    expect(pod).toMatchObject({ hostNetwork: true, dnsPolicy: 'ClusterFirstWithHostNet' });
    expect(spec.strategy.rollingUpdate).toEqual({ maxSurge: 0, maxUnavailable: 1 });
    expect(container.ports.map(({ containerPort }) => containerPort)).toEqual([19402, 8089, 10270]);
    expect(container.args).toEqual(expect.arrayContaining(['--metrics-address=:19402', '--webhook-address=:10270']));
  });

  it('open only the ports in use, and limit egress only when asked to', async () => {
    const port = (port: number) => ({ ports: [{ protocol: 'TCP', port }] });
    const plain = (await render({ networkPolicy: { enabled: true } })).of('NetworkPolicy').spec;
    expect([plain.policyTypes, plain.ingress]).toEqual([['Ingress'], [port(9402)]]);
    const [from, egress] = [[{ podSelector: {} }], [port(443)]];
    const { of, spec } = await render({ ...everyFeature, networkPolicy: { enabled: true, metricsFrom: from, egress } });
    expect(of('NetworkPolicy').spec).toEqual({
      podSelector: spec.selector,
      policyTypes: ['Ingress', 'Egress'],
      ingress: [port(8089), { ...port(9402), from }, port(10250)],
      egress,
    });
  });

  it('name the proxy', async () => {
    const proxy = { https: 'http://p:1', http: 'http://p:2', noProxy: ['.a', 'b'], secretName: 'login' };
    const { container } = await render({ proxy });
    expect(Object.fromEntries(container.env.map(({ name, value }) => [name, value]))).toEqual({
      HTTPS_PROXY: 'http://p:1',
      HTTP_PROXY: 'http://p:2',
      NO_PROXY: '.a,b',
    });
    expect(container.envFrom).toEqual([{ secretRef: { name: 'login' } }]);
    expect((await render({ proxy: { noProxy: '.a,b' } })).container.env.at(-1).value).toBe('.a,b');
  });

  it('mount extra roots beside other volumes, and roll the Pods for new ones', async () => {
    const extra = { extraVolumes: [{ name: 'a', emptyDir: {} }], extraVolumeMounts: [{ name: 'a', mountPath: '/a' }] };
    const { of, spec, pod, container } = await render({ ...extra, extraRoots: { pem: `\ufeff${root}` } });
    const [{ configMap }, volume] = pod.volumes;
    const [{ mountPath }, mount] = container.volumeMounts;
    expect({ extraVolumes: [volume], extraVolumeMounts: [mount] }).toEqual(extra);
    expect(container.env).toContainEqual({
      name: 'NODE_EXTRA_CA_CERTS',
      value: `${mountPath}/${configMap.items[0].path}`,
    });
    expect(of('ConfigMap')).toMatchObject({
      metadata: { name: configMap.name },
      data: { [configMap.items[0].key]: root },
    });
    expect((await render({ extraRoots: { pem: otherRoot } })).spec.template.metadata).not.toEqual(
      spec.template.metadata,
    );
    const theirs = await render({ extraRoots: { configMapName: 'company', key: 'roots.pem' } });
    expect([theirs.of('ConfigMap'), theirs.pod.volumes[0].configMap]).toEqual([
      undefined,
      { name: 'company', items: [{ key: 'roots.pem', path: 'ca.crt' }] },
    ]);
  });

  it.each([
    [{ image: { digest: 'ab12' } }, 'digest'],
    [{ proxy: { https: 'http://me:hunter2@p:1' } }, 'proxy.secretName'],
    [{ extraRoots: { pem: 'roots.pem' } }, '--set-file'],
    [{ extraRoots: { pem: root.replaceAll('\n', ' ') } }, 'line breaks'],
    [{ extraRoots: { pem: `${root}\n-----BEGIN PRIVATE KEY-----\nhunter2` } }, 'holds a private key'],
    [{ extraRoots: { pem: root, configMapName: 'a' } }, 'Keep one'],
    [{ hostNetwork: true, networkPolicy: { enabled: true } }, 'does not apply'],
    [{ hostNetwork: true, ports: { metrics: 10250 } }, "the kubelet's"],
    [{ http01: true, ports: { metrics: 8089 } }, 'are the same'],
  ])('are refused with a cure: %#', async (values, cure) => {
    const message = await rendered(values).catch(String);
    expect(message).toContain(cure);
    expect(message).not.toContain('hunter2');
  });
});
