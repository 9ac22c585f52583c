/** Requests through a proxy. The libraries that speak to one are loaded with this file. */
import { once } from 'node:events';
import type { ClientRequestArgs, IncomingMessage } from 'node:http';
import type { AgentOptions } from 'node:https';
import { connect, isIP, isIPv6 } from 'node:net';
import type { Duplex } from 'node:stream';
import { HttpProxyAgent } from 'hpagent';
import { SocksClient } from 'socks';
import type { Proxy } from './proxy.ts';
import { agentFor, clientFor, type Attempt, type Route } from './route.ts';

/** What an agent is told of a request. Node keeps the request's own signal from it. */
type Target = ClientRequestArgs & { host: string; abandoned: AbortSignal };

const isSocks = ({ protocol }: Proxy): boolean => protocol.startsWith('socks');

const loginHeaders = ({ login }: Proxy): Record<string, string> =>
  login ? { 'Proxy-Authorization': `Basic ${Buffer.from(`${login.user}:${login.password}`).toString('base64')}` } : {};

function httpTunnel(proxy: Proxy, { host, port, abandoned }: Target): Promise<Duplex> {
  // The library would look up the IPv6 address of a proxy with its brackets, and `hostname` outranks that.
  const proxyRequestOptions = { hostname: proxy.host, headers: loginHeaders(proxy), signal: abandoned };
  const agent = new HttpProxyAgent({ proxy: proxy.address, proxyRequestOptions });
  return new Promise((resolve, reject) => {
    agent.createConnection({ host: isIPv6(host) ? `[${host}]` : host, port }, (error, socket) => {
      if (!error) return resolve(socket);
      // Only its words tell what the proxy answered.
      const [, status] = /^Bad response: (\d+)$/.exec(error.message) ?? [];
      reject(Object.assign(error, status && { status: Number(status) }));
    });
  });
}

async function socksTunnel({ protocol, host, port, login }: Proxy, target: Target): Promise<Duplex> {
  const socket = connect({ host, port, signal: target.abandoned });
  await once(socket, 'connect');
  const type = protocol.startsWith('socks4') ? 4 : 5;
  await SocksClient.createConnection({
    command: 'connect',
    existing_socket: socket,
    proxy: { host, port, type, userId: login?.user, password: login?.password },
    destination: { host: target.host, port: Number(target.port) },
  }).catch((error: Error) => {
    socket.destroy();
    // Its own error carries the password.
    throw Object.assign(new Error(), /rejected|authentication/i.test(error.message) && { refusal: error.message });
  });
  return socket;
}

/** TLS runs from end to end, inside a tunnel that the agent keeps like any connection. */
function tunnelled(protocol: string, options: AgentOptions, proxy: Proxy): Route {
  const agent = agentFor(protocol, options);
  const secure = agent.createConnection.bind(agent) as (options: Target & { socket: Duplex }) => Duplex;
  agent.createConnection = (target: Target, done: (error: Error | null, socket?: Duplex) => void) => {
    (isSocks(proxy) ? socksTunnel : httpTunnel)(proxy, target)
      .then((socket) => (protocol === 'http:' ? socket : secure({ ...target, socket })))
      .then((socket) => done(null, socket), done);
    return undefined;
  };
  return (url, own) => {
    const abandon = new AbortController();
    const passedOn = { ...own, agent, abandoned: abandon.signal };
    const request = clientFor(protocol).request(url, passedOn);
    const attempt: Attempt = { request, url, proxy, hop: 'proxy' };
    // A request that is given up would go on waiting for its tunnel.
    const destroy = request.destroy.bind(request);
    request.destroy = (error) => {
      if (!request.socket) abandon.abort();
      return destroy(error);
    };
    if (request.destroyed) abandon.abort();
    request.once('socket', (socket) => {
      const ready = request.reusedSocket || protocol === 'http:';
      attempt.hop = ready ? 'server' : 'tls';
      if (!ready) socket.once('secureConnect', () => (attempt.hop = 'server'));
    });
    return attempt;
  };
}

/** Whether the proxy made this reply itself, as far as it says so: by its status, by RFC 9209, or in its own way. */
function isOwnError({ statusCode: status = 0, headers }: IncomingMessage): boolean {
  if (status < 400) return false;
  const standard = status === 407 || String(headers['proxy-status']).includes('error=');
  return standard || 'x-squid-error' in headers || String(headers.server).startsWith('tinyproxy');
}

/** Plain HTTP is handed to the proxy with its whole URL, since proxies allow no tunnel to port 80. */
function forwarded({ keepAlive, timeout }: AgentOptions, proxy: Proxy): Route {
  const { protocol, host, port } = proxy;
  const agent = agentFor(protocol, { keepAlive, timeout, servername: isIP(host) ? '' : host });
  return (url, own) => {
    const headers = { ...own.headers, Host: url.host, ...loginHeaders(proxy) };
    const path = url.origin + url.pathname + url.search;
    const request = clientFor(protocol).request({ ...own, agent, host, port, path, headers });
    const attempt: Attempt = { request, url, proxy, hop: 'proxy' };
    request.once('socket', (socket) => {
      if (request.reusedSocket) attempt.hop = 'server';
      else socket.once(protocol === 'http:' ? 'connect' : 'secureConnect', () => (attempt.hop = 'server'));
    });
    request.prependOnceListener('response', (response) => {
      if (!isOwnError(response)) return;
      attempt.hop = 'proxy';
      request.emit('error', Object.assign(new Error(), { status: response.statusCode }));
    });
    return attempt;
  };
}

export const proxyRoute = (protocol: string, options: AgentOptions, proxy: Proxy): Route =>
  protocol === 'http:' && !isSocks(proxy) ? forwarded(options, proxy) : tunnelled(protocol, options, proxy);
