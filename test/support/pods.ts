/** Asks for Pod certificates as a kubelet does. */
import { execFileSync } from 'node:child_process';
import { constants, generateKeyPairSync, randomUUID, sign } from 'node:crypto';
import { once } from 'node:events';
import { connect, createServer } from 'node:tls';
import { clusterIssuer, root, selfSigned } from './manifests.ts';
import { program } from './programs.ts';
import { openssl, temporaryFile } from './x509.ts';

/** They switch on every version of these APIs that an API server has. */
export const podFlags = [
  '--feature-gates=PodCertificateRequest=true,ClusterTrustBundle=true,ClusterTrustBundleProjection=true',
  '--runtime-config=certificates.k8s.io/v1alpha1=true,certificates.k8s.io/v1beta1=true',
];

const kindIn = (kind, namespaced) => (version) => ({
  apiVersion: `certificates.k8s.io/${version}`,
  kind,
  plural: `${kind.toLowerCase()}s`,
  namespaced,
});
export const requestKindIn = kindIn('PodCertificateRequest', true);
export const bundleKindIn = kindIn('ClusterTrustBundle', false);

/** What the kube-apiserver in use serves. To try another release, put it first on PATH. */
export function podApis() {
  const minor = Number(
    /v1\.(\d+)/.exec(execFileSync(program('kube-apiserver'), ['--version'], { encoding: 'utf8' }))[1],
  );
  const kubelets = [
    { release: 34, version: 'v1alpha1', until: 34 },
    { release: 35, version: 'v1beta1' },
    { release: 36, version: 'v1beta1', stub: [] },
    { release: 37, version: 'v1', stub: [] },
  ].filter(({ release, until = release + 3 }) => release <= minor && minor <= until);
  const off = ['podcertificaterequests', 'clustertrustbundles'].map((name) => `certificates.k8s.io/v1/${name}=false`);
  return {
    /** How the kubelets that may join it ask, the newest first. */
    kubelets: kubelets.reverse().map(({ release, version, stub }) => ({ release, kind: requestKindIn(version), stub })),
    bundleKind: bundleKindIn(minor < 37 ? 'v1beta1' : 'v1'),
    /** With which it has neither API. */
    flagsWithout: minor < 37 ? [] : [`--runtime-config=${off}`],
  };
}

export const podIssuer = (settings = {}, more = {}, name = 'pods') =>
  clusterIssuer(name, {
    ca: { secretName: 'root' },
    podCertificates: { trustDomain: 'example.org', ...settings },
    ...more,
  });

/** The root "perennial/root", and the ClusterIssuer "pods" that signs with it. */
export const podPki = (rootSpec, ...issuer) => [
  selfSigned('perennial/self'),
  root('perennial/root', rootSpec),
  podIssuer(...issuer),
];

export const keyTypes = {
  ECDSAP256: ['ec', { namedCurve: 'P-256' }],
  ECDSAP384: ['ec', { namedCurve: 'P-384' }],
  ECDSAP521: ['ec', { namedCurve: 'P-521' }],
  ED25519: ['ed25519', {}],
  RSA3072: ['rsa', { modulusLength: 3072 }],
  RSA4096: ['rsa', { modulusLength: 4096 }],
};

function proofOf(privateKey, podUID) {
  const text = Buffer.from(podUID);
  if (privateKey.asymmetricKeyType === 'ed25519') return sign(null, text, privateKey);
  return sign('sha256', text, {
    key: privateKey,
    ...(privateKey.asymmetricKeyType === 'rsa' && { padding: constants.RSA_PKCS1_PSS_PADDING }),
  });
}

/** With `stub`, which holds flags for "openssl req", the key is in a signing request, as from Kubernetes 1.36 on. */
export function podRequest({ namespace = 'default', keyType = 'ECDSAP256', stub, ...spec } = {}) {
  const { privateKey, publicKey } = generateKeyPairSync(...(keyTypes[keyType] ?? keyType));
  const [podUID, key] = [randomUUID(), privateKey.export({ type: 'pkcs8', format: 'pem' })];
  const name = `pod-${podUID}`;
  const csr = stub && openssl(['req', '-new', '-key', temporaryFile(key), '-subj', '/', ...stub]);
  const proof = csr
    ? { stubPKCS10Request: csr.replace(/-----[^-]+-----|\s/g, '') }
    : {
        pkixPublicKey: publicKey.export({ type: 'spki', format: 'der' }).toString('base64'),
        proofOfPossession: proofOf(privateKey, podUID).toString('base64'),
      };
  const vouched = { podName: name, podUID, serviceAccountName: 'api', serviceAccountUID: randomUUID() };
  const node = { nodeName: 'node', nodeUID: randomUUID() };
  return {
    key,
    request: {
      metadata: { name, namespace },
      spec: { signerName: 'perennial.dev/pods', maxExpirationSeconds: 86_400, ...vouched, ...node, ...proof, ...spec },
    },
  };
}

/** Mutual TLS between two Pods, each `{key, cert, ca}`. Gives "OK", or who refused and why. */
export async function podHandshake(serverFiles, clientFiles) {
  const server = createServer({ ...serverFiles, requestCert: true, rejectUnauthorized: false }, (socket) => {
    const refusal = `the server refused: ${socket.authorizationError}`;
    socket.on('error', () => undefined).end(socket.authorized ? socket.getPeerCertificate().subjectaltname : refusal);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address();
  // An SVID names no host.
  const client = connect({ ...clientFiles, host: '127.0.0.1', port, checkServerIdentity: () => undefined });
  try {
    const [seen] = await once(client, 'data');
    return String(seen).startsWith('URI:') ? 'OK' : String(seen);
  } catch (error) {
    return `the client refused: ${error.code}`;
  } finally {
    client.destroy();
    server.close();
  }
}
