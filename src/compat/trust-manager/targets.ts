/** The form in which trust-manager writes a target, so that neither a takeover nor a move back changes one. */
import type { BundleSpec } from '../../api/bundle.ts';
import { trustHashNote, trustLabel, trustManager } from '../../api/trust-manager.ts';
import { without } from '../../core/secret/render.ts';
import { sha256, type TargetType } from '../../core/secret/targets.ts';
import { certsToPem, distinctCerts, type Cert } from '../../pki/cert.ts';
import { formatSubject, readSubject } from '../../pki/subject.ts';
import { groupOf, type Identified } from '../../runtime/refs.ts';
import type { Metadata, Resource } from '../../runtime/store.ts';

export const trustManagerForm = {
  ordered: (certs: Cert[]): Cert[] => distinctCerts(certs).sort((a, b) => (a.fingerprint < b.fingerprint ? -1 : 1)),
  pem: (roots: Cert[]): string => certsToPem(roots).trim(),
  alias: ({ fingerprint, subject }: Cert): string =>
    `${fingerprint.slice(0, 8)}|${formatSubject(readSubject(subject))}`,
};

/** It writes a target anew only if this differs from the annotation. */
export function trustHash(pem: string, target: BundleSpec['target'], type: TargetType): string {
  const { jks, pkcs12 } = target.additionalFormats ?? {};
  const { annotations, labels } = target[type]?.metadata ?? {};
  const spelt = (map: Record<string, string> = {}): string[] =>
    Object.keys(map)
      .sort()
      .flatMap((key) => [key, map[key] ?? '']);
  const passwords = [jks ? (jks.password ?? 'changeit') : '', pkcs12?.password ?? ''];
  return sha256([pem, ...passwords, ...spelt(annotations), ...spelt(labels)].join(''));
}

export const isControlledBy = (target: Resource | undefined, { metadata }: Identified): boolean =>
  target?.metadata.ownerReferences?.some(({ uid, controller }) => controller && uid === metadata.uid) ?? false;

/** For a target that is no longer one of its Bundles'. */
export function withoutTrustMarks(metadata: Metadata): Metadata {
  const owners = metadata.ownerReferences?.filter((owner) => groupOf(owner) !== trustManager);
  return {
    ...metadata,
    labels: without(metadata.labels, [trustLabel]),
    annotations: without(metadata.annotations, [trustHashNote]),
    ownerReferences: owners?.length ? owners : undefined,
  };
}
