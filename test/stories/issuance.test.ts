/** Certificates and CertificateRequests come the same way, so what holds for one holds for the other. */
import { describe, expect, it } from 'vitest';
import { csrOf, newKey, serving, signingRequest } from '../cert-manager/support.ts';
import { signingThrough } from '../support/issuers.ts';
import { certificate, issuer, pki } from '../support/manifests.ts';
import { simulate } from '../support/world.ts';
import { verify } from '../support/x509.ts';
import { builtInDrivers } from '../../src/issuers/drivers.ts';
import { generateKey } from '../../src/pki/private-key.ts';
import { signCert } from '../../src/pki/sign.ts';

const csr = csrOf(newKey(), '/CN=api.test', ['subjectAltName=DNS:api.test']);
const issuerRef = { name: 'ca', group: 'perennial.dev' };

describe.each([
  ['Certificate', (duration) => certificate('api', { duration }), (world) => world.files('api')['tls.crt']],
  [
    'TheirCertificateRequest',
    (duration) => signingRequest('api', csr, { issuerRef, duration }),
    (world) =>
      world.get('TheirCertificateRequest', 'api').status.certificate &&
      atob(world.get('TheirCertificateRequest', 'api').status.certificate),
  ],
])('a %s', (kind, asking, chainIn) => {
  const message = (world) => world.condition('api', 'Ready', kind).message;

  it('is held to the policy', async () => {
    const guarded = issuer('ca', { ca: { secretName: 'root' }, policy: { dnsNames: ['other.test'] } });
    const world = await simulate([...pki(), guarded, asking('24h')], serving);
    expect([chainIn(world), message(world)]).toEqual([undefined, expect.stringMatching(/policy .* "api.test"/)]);
  });

  it('keeps the root trusted for as long as it lasts, though it is deleted', async () => {
    const world = await simulate([...pki(), asking('4800h')], serving);
    const chain = chainIn(world);
    await world.delete(kind, 'api');
    await world.request('root', 'rotate-now');
    await world.advance('199d');
    expect(verify(chain, world.files('root')['ca.crt'], { at: world.now })).toBe('OK');
    await world.advance('2d');
    expect(world.certs('root', 'ca.crt')).toHaveLength(1);
  });

  it("never gets another key's certificate", async () => {
    const { publicKey } = await generateKey({ algorithm: 'ECDSA', size: 256 });
    const drivers = signingThrough((sign, template) => sign({ ...template, publicKey }));
    const world = await simulate([...pki(), asking('24h')], { ...serving, drivers });
    expect([chainIn(world), message(world)]).toEqual([undefined, expect.stringContaining("another key's certificate")]);
  });

  it('is signed by a key that shows only its public half, and answers later', async () => {
    const open = (config, context) => {
      const { signer, blocker } = builtInDrivers.ca.open(config, context);
      if (blocker) return { blocker };
      const [{ cert, key: held }] = signer.crlSigners;
      const key = {
        publicKey: held.publicKey,
        sign: (...given) => new Promise(setImmediate).then(() => held.sign(...given)),
      };
      return {
        signer: { ...signer, sign: async ({ template }) => ({ issued: await signCert(template, { cert, key }) }) },
      };
    };
    const drivers = { ...builtInDrivers, ca: { ...builtInDrivers.ca, open } };
    const world = await simulate([...pki(), asking('24h')], { ...serving, drivers });
    expect(verify(chainIn(world), world.files('root')['ca.crt'])).toBe('OK');
  });
});
