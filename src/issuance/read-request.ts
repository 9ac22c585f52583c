/** What a CertificateRequest of cert-manager's asks for. A CertificateSigningRequest is read as one too. */
import { check, describeProblems } from '../api/problems.ts';
import { requestSpec } from '../api/signing-request.ts';
import { durationOf, usagesOf, type Usages } from '../core/request/desired.ts';
import { fromBase64 } from '../core/secret/current.ts';
import { readRequest, type ParsedRequest } from '../pki/csr.ts';
import { readPem } from '../pki/pem.ts';
import type { SigningRequest } from './issuance.ts';

export function csrIn(request: string): ParsedRequest | string {
  const [block, second] = readPem(fromBase64(request)).filter(({ label }) => label.endsWith('CERTIFICATE REQUEST'));
  if (second) return 'holds more than one signing request';
  return block?.der ? readRequest(block.der) : notARequest;
}

export const notARequest = 'is not a signing request as PEM in base64';

export const askedUsages = (usages: string[] | undefined, isCA: boolean): Usages =>
  usagesOf(usages?.length ? usages : ['digital signature', 'key encipherment'], isCA);

/** Or what is wrong with it. */
export function readSigningRequest(
  written: unknown,
  cure = 'Make a new CertificateRequest.',
  caField = 'spec.isCA',
): SigningRequest | string {
  const { value: spec, problems } = check(requestSpec, written, ['spec']);
  if (!spec) return describeProblems(problems);
  const csr = csrIn(spec.request);
  if (typeof csr === 'string') return `spec.request ${csr}. ${cure}`;
  const { isCA = false } = spec;
  const asked = askedUsages(spec.usages, isCA);
  // A server may go by the request alone.
  if (!isCA && (csr.isCA || [...csr.keyUsages, ...asked.keyUsages].includes('cert sign')))
    return `spec.request or spec.usages is for a CA, and ${caField} is not set. ${cure}`;
  const { subject, names, publicKey, nameConstraints } = csr;
  const template = { subject, names, publicKey, isCA, nameConstraints: isCA ? nameConstraints : undefined, ...asked };
  return { from: csr.der, carried: csr, template, duration: durationOf(spec.duration) };
}
