/** The connections to a server, straight or through a proxy, and how far a request has come on them. */
import { X509Certificate } from 'node:crypto';
import http, { type ClientRequest } from 'node:http';
import https from 'node:https';
import { isIP } from 'node:net';
import tls, { type PeerCertificate } from 'node:tls';
import { hostOf, type Proxy } from './proxy.ts';

export type Hop = 'proxy' | 'name' | 'connection' | 'tls' | 'server';

export interface Attempt {
  request: ClientRequest;
  url: URL;
  proxy?: Proxy;
  /** What it is waiting for, and so what is to blame if it fails now. */
  hop: Hop;
}

export type RequestOptions = Pick<http.RequestOptions, 'method' | 'signal'> & { headers: http.OutgoingHttpHeaders };

/** Starts a request, which the caller ends. */
export type Route = (url: URL, options: RequestOptions) => Attempt;

/** Node 22.23, 24.17 and 24.18 take an IPv6 address for a name, and so refuse a good certificate. */
export function checkServerIdentity(host: string, cert: PeerCertificate): Error | undefined {
  if (isIP(host) && new X509Certificate(cert.raw).checkIP(host)) return undefined;
  return tls.checkServerIdentity(host, cert);
}

export const agentFor = (protocol: string, options: https.AgentOptions): http.Agent =>
  protocol === 'http:' ? new http.Agent(options) : new https.Agent({ ...options, checkServerIdentity });

export const clientFor = (protocol: string): typeof http | typeof https => (protocol === 'http:' ? http : https);

export function directRoute(agent: http.Agent): Route {
  return (url, options) => {
    const request = clientFor(url.protocol).request(url, { ...options, agent });
    const attempt: Attempt = { request, url, hop: 'server' };
    request.once('socket', (socket) => {
      if (request.reusedSocket) return;
      attempt.hop = isIP(hostOf(url)) ? 'connection' : 'name';
      socket.once('lookup', (error: Error | null) => (attempt.hop = error ? 'name' : 'connection'));
      socket.once('connect', () => (attempt.hop = url.protocol === 'http:' ? 'server' : 'tls'));
      socket.once('secureConnect', () => (attempt.hop = 'server'));
    });
    return attempt;
  };
}
