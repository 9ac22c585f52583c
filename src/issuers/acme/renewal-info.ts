/** RFC 9773. */
import { day, hour, minute } from '../../api/time.ts';
import type { RenewalWindow } from '../../core/certificate/renewal-info.ts';
import type { Cert } from '../../pki/cert.ts';
import { integer, only } from '../../pki/der.ts';
import { Fault } from '../fault.ts';
import type { Client } from './client.ts';
import { renewalInfo } from './resources.ts';

export const certificateId = ({ authorityKeyId, serialNumber }: Cert): string | undefined =>
  authorityKeyId &&
  [authorityKeyId, only(integer(BigInt(`0x${serialNumber}`))).body].map((part) => part.toString('base64url')).join('.');

const afterError = 6 * hour;

/** Throws only for an error that may soon pass. */
export async function fetchRenewalInfo(
  client: Client,
  leaf: Cert,
  now: number,
): Promise<{ window?: RenewalWindow; askAgainAt: number }> {
  const [base, id] = [(await client.directory()).renewalInfo, certificateId(leaf)];
  const nothing = { askAgainAt: now + afterError };
  if (!base || !id) return nothing;
  try {
    const reply = await client.get(`${base.replace(/\/$/, '')}/${id}`);
    const { suggestedWindow: window, explanationURL: explanation } = reply.json(renewalInfo);
    if (!(window.start < window.end)) return nothing;
    const askAgainAt = Math.min(Math.max(reply.retryAt ?? nothing.askAgainAt, now + minute), now + day);
    return { window: { ...window, explanation }, askAgainAt };
  } catch (error) {
    if (error instanceof Fault && error.reason !== 'ServerUnreachable') return nothing;
    throw error;
  }
}
