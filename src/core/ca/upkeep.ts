import { warning, type Diagnostic } from '../../api/reasons.ts';
import { day } from '../../api/time.ts';
import { describeCert, type Cert } from '../../pki/cert.ts';
import { chainWeakness } from '../../pki/chain-faults.ts';
import { isSelfSigned } from '../../pki/chain.ts';
import type { Authority } from './authority.ts';

/** What a person has to do for a CA that nothing renews, or whose chain clients will refuse. */

export const longestNotice = 90 * day;

/** When to begin warning of its end. People need weeks. */
export const noticeTime = ({ notBefore, notAfter }: Cert): number =>
  Math.ceil(notAfter - Math.min(Math.max((notAfter - notBefore) / 3, 30 * day), longestNotice));

export const firstToEnd = (certs: Cert[]): Cert | undefined => certs.toSorted((a, b) => a.notAfter - b.notAfter)[0];

export function chainWarning({ anchor, path, remote, rootless, purge }: Authority): Diagnostic | undefined {
  const weakness = chainWeakness(path);
  if (weakness) return warning('CAWeak', weakness);
  if (isSelfSigned(anchor)) return undefined;
  const fault = `The CA ${describeCert(anchor)} is an intermediate without its root, so OpenSSL clients will refuse this ca.crt.`;
  // Its root was taken away on purpose, and the usual cure would bring that back.
  const cutOff =
    'That root was declared compromised, so do not put it back. See why that CA has not been issued again.';
  if (purge) return warning('RootMissing', `${fault} ${cutOff}`);
  const cure = remote ? 'Give its server the whole chain.' : 'Add the root to ca.crt in its Secret.';
  return warning('RootMissing', [fault, rootless, cure].filter(Boolean).join(' '));
}
