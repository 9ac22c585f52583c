/** What a CertificateRequest of cert-manager's asks for. */
import { check, describeProblems } from '../../api/problems.ts';
import { requestSpec } from '../../api/signing-request.ts';
import { durationOf, usagesOf } from '../../core/request/desired.ts';
import { fromBase64 } from '../../core/secret/current.ts';
import type { SigningRequest } from '../../issuance/issuance.ts';
import { readRequest } from '../../pki/csr.ts';
import { readPem } from '../../pki/pem.ts';
import { readSubject } from '../../pki/subject.ts';

/** Or what is wrong with it. */
export function readSigningRequest(written: unknown): SigningRequest | string {
  const { value: spec, problems } = check(requestSpec, written, ['spec']);
  if (!spec) return describeProblems(problems);
  const [block] = readPem(fromBase64(spec.request)).filter(({ label }) => label.endsWith('CERTIFICATE REQUEST'));
  const csr = block?.der ? readRequest(block.der) : 'is not a signing request as PEM in base64';
  if (typeof csr === 'string') return `spec.request ${csr}. Make a new CertificateRequest.`;
  const { isCA = false } = spec;
  const asked = usagesOf(spec.usages?.length ? spec.usages : ['digital signature', 'key encipherment'], isCA);
  // A server may go by the request alone.
  if (!isCA && (csr.isCA || [...csr.keyUsages, ...asked.keyUsages].includes('cert sign')))
    return 'spec.request or spec.usages is for a CA, and spec.isCA is not set. Make a new CertificateRequest.';
  const { subject, names, publicKey, nameConstraints } = csr;
  if ((names.length === 0 || isCA) && readSubject(subject).length === 0)
    return 'spec.request has no subject, which a CA or a certificate without names needs. Make a new CertificateRequest.';
  const template = { subject, names, publicKey, isCA, nameConstraints: isCA ? nameConstraints : undefined, ...asked };
  return { from: csr.der, carried: csr, template, duration: durationOf(spec.duration) };
}
