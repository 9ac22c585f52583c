import { annotations } from '../../api/annotations.ts';
import { probeList, type Probe } from '../../api/probes.ts';
import { check, type Checked } from '../../api/problems.ts';
import { warning } from '../../api/reasons.ts';
import { ceilToSecond, iso, minute, parseDuration } from '../../api/time.ts';
import { counted, firstFew } from '../../api/words.ts';
import { jsonOrText } from '../../compat/cert-manager/translate.ts';
import type { Certificate } from '../../core/references.ts';
import type { ConditionState } from '../../core/status/conditions.ts';
import type { Cert } from '../../pki/cert.ts';

/** What a Certificate wants probed, and what the condition Served makes of the results. */

export function probesOf({ spec, metadata }: Certificate): Checked<Probe[]> {
  const written = metadata.annotations?.[annotations.probes];
  if (spec?.probes !== undefined) return check(probeList, spec.probes, ['spec', 'probes']);
  if (written === undefined) return { value: [] };
  const [path, parsed] = [['metadata', 'annotations', annotations.probes], jsonOrText(written)];
  const message = 'is not JSON. Write it as in [{"service": {"name": "web", "port": 443}}].';
  return typeof parsed === 'string' ? { problems: [{ path, message }] } : check(probeList, parsed, path);
}

export function serverNameOf({ serverName }: Probe, { names }: Cert): string | undefined {
  return serverName ?? names.find(({ type }) => type === 'dns')?.value.replace(/^\*/, 'probe');
}

export const intervalOf = ({ interval }: Probe): number => parseDuration(interval) ?? minute;

/** `window` is the time from renewal to expiry. */
export const graceOf = ({ grace }: Probe, window: number): number =>
  parseDuration(grace) ?? Math.min(10 * minute, window / 2);

/** What one server was last found to do. */
export interface Sighting {
  /** For messages. */
  server: string;
  cert?: Pick<Cert, 'fingerprint' | 'serialNumber' | 'notBefore' | 'notAfter'>;
  /** Its key was revoked or declared compromised. */
  revoked?: boolean;
  /** Continues a sentence that starts with the server. */
  fault?: string;
  /** No wait can change it. */
  refused?: boolean;
}

export interface Lapse extends Sighting {
  /** When its grace is over. */
  until: number;
}

const mostNamed = 5;

/** Of a reply, only the serial number and the dates are shown. */
function describe({ server, cert, revoked, fault = '' }: Sighting): string {
  if (!cert) return `${server} ${fault}`;
  return `${server} sends the ${revoked ? 'revoked ' : ''}serial number ${cert.serialNumber.slice(0, 64)}, valid from ${iso(cert.notBefore)} to ${iso(cert.notAfter)}.`;
}

/** `lapses` are the servers that lack the current leaf. */
export function servedOf(lapses: Lapse[], servers: number, now: number): ConditionState {
  if (lapses.length === 0)
    return {
      holds: true,
      reason: 'Served',
      message: `The current certificate is sent by ${counted(servers, 'server')}.`,
    };
  const overAt = ({ until, refused, revoked, cert }: Lapse): number =>
    refused || revoked ? 0 : Math.min(until, cert?.notAfter ?? Infinity);
  const over = lapses.filter((lapse) => now >= overAt(lapse));
  if (over.length === 0) {
    const until = ceilToSecond(Math.min(...lapses.map(overAt)));
    const message = `Waiting for ${firstFew(lapses.map(({ server }) => server))} to send the current certificate, until ${iso(until)}.`;
    return { holds: 'Unknown', reason: 'Probing', message, until };
  }
  const said = [
    ...over.slice(0, mostNamed).map(describe),
    ...(over.length > mostNamed ? [`And ${over.length - mostNamed} more.`] : []),
    ...(over.some(({ cert }) => cert)
      ? ['That is not the current certificate. Make the server reload its files.']
      : []),
  ];
  return {
    holds: false,
    ...warning(over.every(({ refused }) => refused) ? 'ProbeRefused' : 'NotServed', said.join(' ')),
  };
}
