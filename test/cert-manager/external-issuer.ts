/** A stand-in for the controller of an external issuer, which answers when a test says so. */
import { readCurrent } from '../../src/core/secret/current.ts';
import { readSigningRequest } from '../../src/issuance/read-request.ts';
import { inMemory } from '../../src/keys/memory.ts';
import { certsToPem } from '../../src/pki/cert.ts';
import { signCert } from '../../src/pki/sign.ts';
import { condition, kinds, secret } from '../support/manifests.ts';

export const outside = { group: 'ca.example.com', kind: 'ShopIssuer', name: 'shop' };
export const said = (type, status, reason, message = '') => ({
  ...{ type, status, reason, message },
  lastTransitionTime: '2030-01-01T00:00:00Z',
});

export const isOpen = (request) =>
  condition(request, 'Approved') && (condition(request, 'Ready')?.reason ?? 'Pending') === 'Pending';

/** The status that a request gets from the CA in `files`. `root` goes into status.ca, and `change` into the certificate. */
export async function signedBy(files, request, now, { root = files['tls.crt'], ...change } = {}) {
  const { leaf: cert, key } = readCurrent(secret('ca', files));
  const { template, duration } = readSigningRequest(request.spec);
  const notBefore = now - (now % 1000);
  const leaf = await signCert(
    { ...template, notBefore, notAfter: notBefore + duration, ...change },
    { key: inMemory(key), cert },
  );
  const conditions = (request.status?.conditions ?? []).filter(({ type }) => type !== 'Ready');
  return {
    conditions: [...conditions, said('Ready', 'True', 'Issued')],
    certificate: btoa(certsToPem([leaf]) + (root && root !== files['tls.crt'] ? files['tls.crt'] : '')),
    ca: root ? btoa(root) : undefined,
  };
}

/** Answers every approved request in a simulated world. Returns how many there were. */
export async function answerAll(world, files, options) {
  const open = (await world.all('TheirCertificateRequest')).filter(isOpen);
  for (const request of open) {
    const status = await signedBy(files, request, world.now, options);
    await world.store.patch(kinds.TheirCertificateRequest, request.metadata, { status }, 'status');
  }
  await world.settle();
  return open.length;
}
