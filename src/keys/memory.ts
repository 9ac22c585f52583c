/** A key that this process holds, as it was read from a Secret or has just been made. */
import { sign } from 'node:crypto';
import type { PrivateKey } from '../pki/private-key.ts';
import type { SigningKey } from '../pki/signature.ts';

export const inMemory = (key: PrivateKey): SigningKey => ({
  publicKey: { der: key.publicKey.der, type: key.type },
  sign: async (data, { hash }) => sign(hash, data, key.object),
});
