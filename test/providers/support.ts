/** What a driver is handed, without an operator around it. */
import { createPublicKey, randomBytes, verify } from 'node:crypto';
import { defaultSettings } from '../../src/issuers/settings.ts';
import { schemeFor } from '../../src/pki/signature.ts';

export const contextFor = (namespace, credentials, more) => ({
  ...defaultSettings,
  issuer: { namespace, name: 'it' },
  namespace,
  privileged: false,
  now: Date.now,
  signal: new AbortController().signal,
  conceal: (text) => text,
  credential: async (_, { key }) => credentials[key],
  serviceAccountToken: async (name) => `token-of-${name}`,
  ...more,
});

export const p256 = { algorithm: 'ECDSA', size: 256 };
export const types = [
  ...[256, 384, 521].map((size) => ({ algorithm: 'ECDSA', size })),
  ...[2048, 3072, 4096].map((size) => ({ algorithm: 'RSA', size })),
];

export const newKey = (type = p256, namespace = 'pki') => ({
  name: `perennial.${namespace}.${randomBytes(8).toString('hex')}`,
  type,
});

export async function made(connection, key = newKey(), again = false) {
  return { ...key, ...(await connection.create(key, again)) };
}

export const publicKeyOf = (key) => createPublicKey({ key: key.publicKey, format: 'der', type: 'spki' });

/** Whether OpenSSL takes a signature by that key. */
export async function signs(connection, key, { size = 500, scheme = schemeFor(key.type) } = {}) {
  const data = randomBytes(size);
  return verify(scheme.hash, data, publicKeyOf(key), await connection.sign(key, data, scheme));
}

export const faultIn = (work) =>
  work.then(
    () => 'no fault',
    ({ reason, message, outlook }) => ({ reason, message, code: outlook?.code, retryAt: outlook?.retryAt }),
  );
