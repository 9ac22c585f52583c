/** A stand-in certificate, for an ingress controller that does not start until the Secret has one. No client trusts it. */
import { certManager } from '../../api/cert-manager.ts';
import type { Diagnostic, Reason } from '../../api/reasons.ts';
import type { Write } from '../../core/certificate/decide.ts';
import type { Input } from '../../core/certificate/input.ts';
import { validityOf } from '../../core/certificate/schedule.ts';
import { heldBy } from '../../core/secret/claim.ts';
import { base64 } from '../../core/secret/render.ts';
import { temporarySigner } from '../../core/secret/temporary.ts';
import { inMemory } from '../../keys/memory.ts';
import { certsToPem } from '../../pki/cert.ts';
import { generateKey } from '../../pki/private-key.ts';
import { signCert } from '../../pki/sign.ts';
import { encodeSubject } from '../../pki/subject.ts';
import type { Priority } from '../../runtime/reconcile.ts';
import type { Context } from '../feature.ts';

const waits: Reason[] = [
  'IssuerNotFound',
  'IssuerNotReady',
  'OrderPending',
  'ApprovalPending',
  'RateLimited',
  'IssuanceFailed',
];

export function wantsTemporary({ desired, current, now }: Input, blocker: Diagnostic | undefined): boolean {
  if (desired.metadata.annotations?.[`${certManager}/issue-temporary-certificate`] !== 'true' || desired.isCA)
    return false;
  const { secret, temporary } = current;
  const isEmpty = temporary ? now >= temporary.notAfter : !secret?.data?.['tls.crt'] && !secret?.data?.['tls.key'];
  return isEmpty && blocker !== undefined && waits.includes(blocker.reason);
}

export async function temporaryFor(
  { makeKey }: Context,
  { desired, current, now }: Input,
  priority: Priority,
): Promise<Write> {
  const { names, subject, duration, spec, dialect, metadata } = desired;
  const [key, signerKey] = [
    await makeKey(desired.key, desired, priority),
    await generateKey({ algorithm: 'ECDSA', size: 256 }),
  ];
  const common = { ...validityOf(duration, now), extendedUsages: [] };
  const ca = { ...common, subject: temporarySigner, publicKey: signerKey.publicKey, names: [], isCA: true };
  const cert = await signCert({ ...ca, keyUsages: ['cert sign'] }, { key: inMemory(signerKey) });
  const leaf = await signCert(
    { ...common, subject: encodeSubject(subject), publicKey: key.publicKey, names, isCA: false, keyUsages: [] },
    { key: inMemory(signerKey), cert },
  );
  const { secret } = current;
  const held = heldBy(secret, spec.secretName, desired, spec.deletionPolicy);
  const { labels, annotations: notes } = spec.secretTemplate ?? {};
  const pem = key.encoded(spec.privateKey?.encoding ?? dialect.keyEncoding).pem;
  return {
    action: 'write',
    secret: {
      ...secret,
      type: secret?.type ?? 'kubernetes.io/tls',
      data: { ...secret?.data, 'tls.crt': base64(certsToPem([leaf])), 'tls.key': base64(pem) },
      metadata: {
        ...held,
        labels: { ...labels, ...held.labels },
        annotations: { ...notes, ...held.annotations, [`${certManager}/certificate-name`]: metadata.name },
      },
    },
    diagnostic: { reason: 'TemporaryIssued', message: `Put a temporary certificate in Secret ${spec.secretName}.` },
  };
}
