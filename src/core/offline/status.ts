/** What the status of a Certificate says of its offline CA. */
import type { CertificateStatus } from '../../api/certificate.ts';
import { importPrefix, importValue, type OfflineStatus } from '../../api/offline.ts';
import { warning, type Diagnostic } from '../../api/reasons.ts';
import { iso } from '../../api/time.ts';
import { certsToPem, readCerts, type Cert } from '../../pki/cert.ts';
import { crlsToPem, readCrls } from '../../pki/crl.ts';
import { readPem, toPem } from '../../pki/pem.ts';
import type { Resource } from '../../runtime/store.ts';
import type { Input } from '../certificate/input.ts';
import { readJson } from '../secret/record.ts';
import { firstOf, nextWake, sooner, type Outcome } from '../status/outcome.ts';
import type { Known } from './answer.ts';
import { watchCrls } from './crls.ts';
import { commandFor, importPending, needOf, requestIn, requestTime } from './request.ts';
import type { OfflineState } from './state.ts';

const mostCrlText = 16 * 1024;

/** The imports that were left on a Certificate, the oldest first. */
export const importsOn = ({
  metadata,
}: Pick<Resource, 'metadata'>): ({ annotation: string } & ReturnType<typeof importValue.parse>)[] =>
  Object.entries(metadata.annotations ?? {})
    .filter(([annotation]) => annotation.startsWith(importPrefix))
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([annotation, text]) => ({ annotation, ...readJson(importValue, text) }));

export const knownFrom = ({ request, path, former, crls }: OfflineState): Known => ({
  ...{ request: requestIn(request?.csr), path, crls },
  formerRoots: former.map(({ root }) => root),
});

/** The same, as the commands see it. */
export function knownIn({ request = '', chain, formerRoots, crls = '' }: OfflineStatus): Known {
  const certs = (text = ''): Cert[] => readCerts(text).filter((cert) => cert !== undefined);
  const csr = readPem(request)[0]?.der?.toString('base64');
  return { request: requestIn(csr), path: certs(chain), formerRoots: certs(formerRoots), crls: readCrls(crls) };
}

/** `fault` is why no request could be made or stored. */
export function withOffline(
  { conditions, fields, next }: Outcome<CertificateStatus>,
  input: Input,
  state: OfflineState,
  fault: Diagnostic | undefined,
): Outcome<CertificateStatus> {
  const { now } = input;
  const { request, path, former, crls } = state;
  const need = needOf(input, state);
  const waiting = fault ?? (need && request && importPending(input, need));
  const lists = watchCrls(path.slice(1), crls, commandFor('import', input), now);
  const { annotation, refused } = importsOn(input.desired).findLast((one) => one.refused) ?? {};
  const cure = `To clear this, import again, or remove the annotation ${annotation ?? ''}.`;
  const crlText = crlsToPem(crls);
  const offline = {
    request: request && !fault ? toPem('CERTIFICATE REQUEST', Buffer.from(request.csr, 'base64')) : undefined,
    neededBy: need && request && iso(need.by ?? request.since),
    root: path.at(-1)?.fingerprint,
    chain: certsToPem(path) || undefined,
    formerRoots: certsToPem(former.map(({ root }) => root)) || undefined,
    crls: (crlText.length <= mostCrlText && crlText) || undefined,
    crlNextUpdate: lists.nextUpdate === undefined ? undefined : iso(lists.nextUpdate),
  };
  const steps = [requestTime(input), ...lists.times];
  const ends = [...path.map(({ notAfter }) => notAfter), ...former.map(({ until }) => until)];
  const wake = nextWake([...steps, ...ends, fault?.until, input.stepped?.until], now);
  return {
    conditions: {
      ...conditions,
      ImportNeeded: waiting && { ...waiting, holds: true },
      CrlExpiring: lists.concern && { ...lists.concern, holds: true },
      Imported: refused
        ? { ...warning('ImportRefused', `An import was refused. ${refused} ${cure}`), holds: false }
        : undefined,
    },
    fields: { ...fields, offline, nextStepTime: firstOf([Date.parse(fields.nextStepTime ?? ''), ...steps], now) },
    next: sooner(next, 'wakeAt' in wake ? wake.wakeAt : undefined),
  };
}
