/** How a forecast starts from what was imported from an offline CA. */
import { iso } from '../api/time.ts';
import { knownIn } from '../core/offline/status.ts';
import type { Certificate } from '../core/references.ts';
import { chainHash, readCurrent, type Secret } from '../core/secret/current.ts';
import type { SecretRecord } from '../core/secret/record.ts';
import { withRecord } from '../core/secret/render.ts';
import { describeCert } from '../pki/cert.ts';
import { describeRef, refTo } from '../runtime/refs.ts';
import { standInOrigin } from './stand-ins.ts';

/** So that the stand-in keeps the certificate until it is due. */
export const asIfStoodIn = (secret: Secret, record: SecretRecord): Secret =>
  withRecord(secret, { ...record, origin: standInOrigin, chain: chainHash(readCurrent(secret).chain) });

/** The stand-in never ends, and the real CAs do. */
export function assumedAbove(certificate: Certificate): string[] {
  const [, ...above] = knownIn(certificate.status?.offline ?? {}).path;
  const [first] = above.sort((a, b) => a.notAfter - b.notAfter);
  if (!first) return [];
  const it = `${describeCert(first)}, above ${describeRef(refTo(certificate))},`;
  return [`${it} is renewed or replaced before it ends at ${iso(first.notAfter)}.`];
}
