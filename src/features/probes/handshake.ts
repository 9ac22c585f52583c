/** Finds out which certificates a server sends. It presents none, sends no application data, and uses no proxy. */
import type { LookupAddress } from 'node:dns';
import { lookup } from 'node:dns/promises';
import { once } from 'node:events';
import { BlockList, connect, isIP, type LookupFunction, type Socket } from 'node:net';
import { createSecureContext, connect as secure, type DetailedPeerCertificate, type SecureContext } from 'node:tls';
import type { KeyType } from '../../pki/public-key.ts';

export interface Call {
  host: string;
  port: number;
  serverName?: string;
  starttls?: 'postgres';
  /** Offers only what a key of this type signs with, for a server that has a certificate of each. */
  only?: KeyType['algorithm'];
  timeout: number;
  signal?: AbortSignal;
}

/** The chain as DER, leaf first. A fault continues a sentence that starts with the server, and has none of its words. */
export type Answered = { chain: Buffer[] } | { fault: string; refused?: boolean };
export type Handshake = (call: Call) => Promise<Answered>;

/** Clouds hand out credentials there. The last two are such an address behind NAT64, and AWS's own for IPv6. */
const linkLocal = new BlockList();
linkLocal.addSubnet('169.254.0.0', 16);
linkLocal.addSubnet('fe80::', 10, 'ipv6');
linkLocal.addSubnet('64:ff9b::a9fe:0', 112, 'ipv6');
linkLocal.addSubnet('fd00:ec2::', 32, 'ipv6');

export function isLinkLocal(host: string): boolean {
  const address = host.replace(/%.*/, '');
  return isIP(address) > 0 && linkLocal.check(address, isIP(address) === 6 ? 'ipv6' : 'ipv4');
}

export const linkLocalFault = 'is a link-local address, which is never probed. Use another.';

/** Names are looked up one at a time, because the threads for that are shared with the way to every issuer. */
const lookups = new Map<string, Promise<LookupAddress[]>>();

function addressesOf(host: string): Promise<LookupAddress[]> {
  const found =
    lookups.get(host) ??
    Promise.allSettled([[...lookups.values()].at(-1)].flatMap((last) => last ?? []))
      .then(() => lookup(host, { all: true }))
      .finally(() => lookups.delete(host));
  lookups.set(host, found);
  return found;
}

const failure = (code: string): Error => Object.assign(new Error(code), { code });

/** It is the address that is checked, and the one that was checked that is called. */
export const guardedLookup =
  (resolve = addressesOf): LookupFunction =>
  (host, _, answer) =>
    void resolve(host).then(
      (found) => answer(found.some(({ address }) => isLinkLocal(address)) ? failure('LINK_LOCAL') : null, found),
      () => answer(failure('ENOTFOUND'), []),
    );

const faults: Partial<Record<string, string>> = {
  ECONNREFUSED: 'refuses connections. Start it, or correct the address.',
  ENOTFOUND: 'has no address in DNS. Correct the name.',
  EHOSTUNREACH: 'cannot be reached. Check the network.',
  ENETUNREACH: 'cannot be reached. Check the network.',
  ABORT_ERR: 'does not answer in time. Check it, and any firewall or NetworkPolicy on the way.',
  NO_TLS: 'does not offer TLS as PostgreSQL would. Set ssl = on, or correct starttls.',
};
const noHandshake = 'makes no TLS handshake. Check the port, serverName and starttls.';

const schemesFor = {
  RSA: 'RSA-PSS+SHA256:RSA-PSS+SHA384:RSA+SHA256:RSA+SHA384',
  ECDSA: 'ECDSA+SHA256:ECDSA+SHA384:ECDSA+SHA512',
  Ed25519: 'ed25519',
};
const contexts = new Map<Call['only'], SecureContext>();

/** With no roots, so that a chain is only what was sent. */
function contextFor(only: Call['only']): SecureContext {
  const context = contexts.get(only) ?? createSecureContext({ ca: [], sigalgs: only && schemesFor[only] });
  contexts.set(only, context);
  return context;
}

/** PostgreSQL's SSLRequest: its length, and its code. */
const sslRequest = Buffer.from([0, 0, 0, 8, 4, 210, 22, 47]);

async function askPostgres(socket: Socket): Promise<void> {
  socket.write(sslRequest);
  const reply = await new Promise<unknown>((resolve, reject) =>
    socket.once('data', resolve).once('close', resolve).once('error', reject),
  );
  if (String(reply) !== 'S') throw failure('NO_TLS');
}

function chainAbove(cert: Partial<DetailedPeerCertificate> | null, below: Buffer[] = []): Buffer[] {
  const raw = cert?.raw;
  if (!raw || below.some((other) => other.equals(raw))) return below;
  return chainAbove(cert.issuerCertificate ?? null, [...below, raw]);
}

/** A server that demands a certificate of ours ends a TLS 1.2 handshake after it has proven its own, when the keys are made. */
function chainFrom(socket: Socket, { serverName, only }: Call): Promise<Buffer[]> {
  const tls = secure({ socket, servername: serverName, rejectUnauthorized: false, secureContext: contextFor(only) });
  let chain: Buffer[] = [];
  const read = (): unknown => (chain = chain.length > 0 ? chain : chainAbove(tls.getPeerCertificate(true)));
  return new Promise((resolve, reject) => {
    const end = (error?: unknown): void =>
      chain.length > 0 ? resolve(chain) : reject(error instanceof Error ? error : failure('EOF'));
    tls.on('keylog', () => tls.getProtocol() !== 'TLSv1.3' && read());
    tls.on('secureConnect', () => (read(), tls.end(end)));
    tls.on('error', end).on('close', end);
  });
}

export const handshake: Handshake = async (call) => {
  const { host, port, starttls, timeout, signal } = call;
  if (isLinkLocal(host)) return { fault: linkLocalFault, refused: true };
  const socket = connect({ host, port, lookup: guardedLookup(), autoSelectFamily: true, noDelay: true });
  const giveUp = (): unknown => socket.destroy(failure('ABORT_ERR'));
  const timer = setTimeout(giveUp, timeout);
  signal?.addEventListener('abort', giveUp);
  socket.on('error', () => undefined);
  try {
    await once(socket, 'connect');
    if (starttls) await askPostgres(socket);
    return { chain: await chainFrom(socket, call) };
  } catch (error) {
    const { code = '' } = (socket.errored ?? error) as NodeJS.ErrnoException;
    return code === 'LINK_LOCAL' ? { fault: linkLocalFault, refused: true } : { fault: faults[code] ?? noHandshake };
  } finally {
    clearTimeout(timer);
    signal?.removeEventListener('abort', giveUp);
    socket.destroy();
  }
};
