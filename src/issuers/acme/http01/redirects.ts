import { isIP } from 'node:net';
import ipaddr from 'ipaddr.js';
import { hostOf } from '../../../runtime/net/proxy.ts';

/**
 * Whether a CA that asked for `start` follows a redirect to `next`. Let's Encrypt goes to any name or public address, on
 * the two usual ports. A private CA that validates a private address also goes back to that one.
 */
export function isFollowed(next: URL, start: URL): boolean {
  if (!/^https?:$/.test(next.protocol) || !['', '80', '443'].includes(next.port)) return false;
  const host = hostOf(next);
  return !isIP(host) || host === hostOf(start) || ipaddr.parse(host).range() === 'unicast';
}
