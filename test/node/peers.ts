/** Pods that call each other all the while: see peer.sh. */
import { expect } from 'vitest';
import { eventually, type Node } from './node.ts';

/** What a Pod loaded: the key id of the root that signed its certificate, and how many roots it trusts. */
export const copy = (signer: string, roots: number): string => `${signer}/${roots}`;

export interface Credentials {
  volume: object;
  files: { KEY: string; CHAIN: string };
}

export const fromSecret = (secretName: string): Credentials => ({
  volume: { secret: { secretName } },
  files: { KEY: 'tls.key', CHAIN: 'tls.crt' },
});

export const fromKubelet = (signerName: string, keyType: string): Credentials => ({
  volume: {
    projected: {
      sources: [
        { podCertificate: { signerName, keyType, keyPath: 'key.pem', certificateChainPath: 'chain.pem' } },
        { clusterTrustBundle: { signerName, labelSelector: {}, path: 'ca.crt' } },
      ],
    },
  },
  files: { KEY: 'key.pem', CHAIN: 'chain.pem' },
});

export function peer(namespace: string, name: string, { volume, files }: Credentials, annotations = {}): object {
  const container = {
    name: 'peer',
    image: 'peer:test',
    command: ['peer'],
    env: [
      { name: 'IP', valueFrom: { fieldRef: { fieldPath: 'status.podIP' } } },
      ...Object.entries({ NAMESPACE: namespace, ...files }).map(([name, value]) => ({ name, value })),
    ],
    volumeMounts: ['tls', 'tmp', 'shared'].map((name) => ({ name, mountPath: `/${name}` })),
  };
  const volumes = [
    { name: 'tls', ...volume },
    { name: 'tmp', emptyDir: {} },
    { name: 'shared', hostPath: { path: '/shared' } },
  ];
  return {
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata: { namespace, name, annotations },
    spec: {
      selector: { matchLabels: { name } },
      // Long enough to have called the Pod that it replaces.
      minReadySeconds: 5,
      template: {
        metadata: { labels: { name } },
        spec: { containers: [container], volumes, automountServiceAccountToken: false },
      },
    },
  };
}

/** Waits until each two of the copies have called each other, both ways. No call so far may have failed. */
export async function expectCalls(node: Node, namespace: string, ...pairs: [string, string][]): Promise<void> {
  const wanted = pairs.flatMap(([one, other]) => [`ok ${one} ${other}`, `ok ${other} ${one}`]);
  const failed = (call: string) => !call.startsWith('ok ');
  const read = async () => (await node.guest(`cat /shared/${namespace}/calls 2>/dev/null`)).split('\n').filter(Boolean);
  await eventually(async () => {
    const calls = await read();
    return calls.some(failed) || wanted.every((call) => calls.includes(call));
  }).catch(() => undefined);
  const calls = [...new Set(await read())];
  expect(calls.filter(failed)).toEqual([]);
  expect(calls).toEqual(expect.arrayContaining(wanted));
}
