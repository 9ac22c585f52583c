import { X509Certificate } from 'node:crypto';
import { rootCertificates } from 'node:tls';
import { inspect } from 'node:util';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { certFromBase64, readCerts } from './cert.ts';
import { isSelfSigned, signed } from './chain.ts';
import { generateKey, readPrivateKey } from './private-key.ts';
import { parseSubject } from './subject.ts';

it('reads every public root that Node ships as OpenSSL does', () => {
  expect(rootCertificates.length).toBeGreaterThan(50);
  for (const pem of rootCertificates) {
    const [[ours], theirs] = [readCerts(pem), new X509Certificate(pem)];
    expect([ours.notBefore, ours.notAfter, ours.isCA]).toEqual([
      Date.parse(theirs.validFrom),
      Date.parse(theirs.validTo),
      true,
    ]);
    expect(BigInt(`0x${ours.serialNumber}`)).toBe(BigInt(`0x${theirs.serialNumber}`));
    expect(ours.publicKey.der.equals(theirs.publicKey.export({ type: 'spki', format: 'der' }))).toBe(true);
    if (ours.publicKey.type.algorithm === 'RSA')
      expect(ours.publicKey.type.size).toBe(theirs.publicKey.asymmetricKeyDetails.modulusLength);
    expect(isSelfSigned(ours)).toBe(true);
  }
});

it('notices any one bit that is flipped in a certificate', () => {
  const root = rootCertificates.flatMap(readCerts).find(({ publicKey }) => publicKey.type.size === 256);
  for (let bit = 0; bit < root.der.length * 8; bit++) {
    const der = Buffer.from(root.der);
    der[bit >> 3] ^= 1 << (bit % 8);
    const damaged = certFromBase64(der.toString('base64'));
    expect(damaged !== undefined && signed(root, damaged), `bit ${bit}`).toBe(false);
  }
});

it.each([256, 384, 521])(
  'lays out a key of %i bits exactly as OpenSSL does, also with a leading zero',
  async (size) => {
    for (let round = 0; round < (size === 256 ? 800 : 10); round++) {
      const key = await generateKey({ algorithm: 'ECDSA', size });
      expect(key.object.export({ type: 'pkcs8', format: 'pem' })).toBe(key.pem);
      expect(readPrivateKey(key.pem).publicKey.der.equals(key.publicKey.der)).toBe(true);
    }
  },
);

it('makes a large RSA key, and can give up on one', async () => {
  const key = await generateKey({ algorithm: 'RSA', size: 4104 });
  expect(readPrivateKey(key.pem).publicKey).toEqual(key.publicKey);
  await expect(generateKey({ algorithm: 'RSA', size: 8192 }, { signal: AbortSignal.timeout(10) })).rejects.toThrow(
    'aborted',
  );
});

it('shows nothing secret when a key is printed', async () => {
  const key = await generateKey({ algorithm: 'Ed25519', size: 256 });
  expect(Object.keys(JSON.parse(JSON.stringify(key)))).toEqual(['publicKey', 'type']);
  expect(inspect(key, { depth: 9 })).not.toMatch(/PRIVATE|30 2e/);
});

it('answers any text as a subject without throwing', () => {
  const text = fc.string({ unit: fc.constantFrom('CN', '=', ',', '+', '\\', '#', '0c', '01', 'ff', ' ', 'é', '2.5') });
  fc.assert(
    fc.property(text, (written) => parseSubject(written).length > 0),
    { seed: 1, numRuns: 3000 },
  );
});
