/** Real proxies, and a stand-in for all that lies beyond them. Nothing here resolves a name or leaves loopback. */
import { once } from 'node:events';
import http from 'node:http';
import https from 'node:https';
import net from 'node:net';
import { buffer } from 'node:stream/consumers';
import { freePort } from '../ports.ts';
import { start, until } from '../processes.ts';
import { program } from '../programs.ts';
import { opensslCA, temporaryFile } from '../x509.ts';
import { request } from './stub.ts';

const accepts = (port) =>
  new Promise((resolve) => {
    const socket = net.connect(port, '127.0.0.1', () => (socket.destroy(), resolve(true)));
    socket.on('error', () => resolve(false));
  });

/**
 * A proxy that knows only the names that `expose` gave out. It opens their TLS with a certificate under `root`, as a
 * company's does, except for those exposed with `inspect: false`. With `login`, it wants that "USER:PASSWORD".
 */
export async function startOutside({ login, tls, host = '127.0.0.1' } = {}) {
  const root = opensslCA({ subject: '/CN=Company inspection' });
  const extensions = ['subjectAltName=DNS:*.outside.test'];
  const leaf = opensslCA({ subject: '/CN=Inspected', parent: root, extensions });
  const [places, sockets, seen] = [new Map(), new Set(), []];
  const admits = ({ headers }) =>
    !login || headers['proxy-authorization'] === `Basic ${Buffer.from(login).toString('base64')}`;

  const forward = (scheme) => async (incoming, outgoing) => {
    const { method, headers } = incoming;
    const url = new URL(incoming.url, `${scheme}://${headers.host}`);
    if (scheme === 'http' && !admits(incoming)) return outgoing.writeHead(407).end();
    seen.push(`${method} ${url.href}`);
    const place = places.get(`${url.hostname}:${url.port || (scheme === 'http' ? 80 : 443)}`);
    if (!place) return outgoing.writeHead(502).end();
    const call = { method, headers, body: await buffer(incoming), servername: '' };
    const client = place.target.startsWith('https') ? https : http;
    client
      .request(
        place.target + url.pathname + url.search,
        { ...call, agent: false, rejectUnauthorized: false },
        (reply) => reply.pipe(outgoing.writeHead(reply.statusCode, reply.headers)),
      )
      .on('error', () => outgoing.destroy())
      .end(call.body);
  };
  const inspector = https.createServer({ cert: leaf['tls.crt'], key: leaf['tls.key'] }, forward('https'));
  const server = tls ? https.createServer(tls, forward('http')) : http.createServer(forward('http'));
  server.on('connection', (socket) => sockets.add(socket.on('error', () => undefined)));
  server.on('connect', (incoming, socket) => {
    socket.on('error', () => undefined);
    if (!admits(incoming)) return socket.end('HTTP/1.1 407 Who\r\n\r\n');
    seen.push(`CONNECT ${incoming.url}`);
    const place = places.get(incoming.url);
    if (!place) return socket.end('HTTP/1.1 502 Unknown\r\n\r\n');
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    if (place.inspect) return inspector.emit('connection', socket);
    const { hostname, port } = new URL(place.target);
    const far = net.connect(port, hostname.replace(/[[\]]/g, '')).on('error', () => socket.destroy());
    sockets.add(socket.pipe(far));
    far.pipe(socket);
  });
  await once(server.listen(0, host).unref(), 'listening');
  return {
    port: server.address().port,
    root: root['tls.crt'],
    seen,
    /** Makes `outside` lead to `target`, a server on loopback, and gives it back. */
    expose(outside, target, { inspect = true } = {}) {
      const { hostname, port, protocol } = new URL(outside);
      places.set(`${hostname}:${port || (protocol === 'http:' ? 80 : 443)}`, { target, inspect });
      return outside;
    },
    stop: () => (server.close(), sockets.forEach((socket) => socket.destroy())),
  };
}

/** It hands everything on to `outside`. Debian's takes only letters, digits and ".-_" in a password. */
export async function startTinyproxy(outside) {
  const [port, password] = [await freePort(), 'proxy.Pass-word_9'];
  const config = [
    ...[`Port ${port}`, 'Listen 127.0.0.1', 'LogLevel Connect', `BasicAuth operator ${password}`],
    ...['ConnectPort 443', `Upstream http 127.0.0.1:${outside.port}`],
  ];
  const running = start(program('tinyproxy'), ['-d', '-c', temporaryFile(`${config.join('\n')}\n`)]);
  const address = `http://127.0.0.1:${port}`;
  await until(() => request(address));
  return {
    address,
    password,
    url: (written = password) => `http://operator:${written}@127.0.0.1:${port}`,
    stop: () => running.stop('SIGKILL'),
  };
}

/** It connects by itself, so ask it only for addresses on loopback. */
export async function startSocks(password) {
  const port = await freePort();
  const flags = ['-i', '127.0.0.1', '-p', String(port), '-u', 'operator', '-P', password];
  const running = start(program('microsocks'), flags);
  await until(() => accepts(port));
  return Object.assign(running, { port });
}

/** Without any proxy that the person who runs the tests may have. */
export const proxyEnvironment = (own) => ({
  ...Object.fromEntries(
    ['HTTPS_PROXY', 'HTTP_PROXY', 'NO_PROXY'].flatMap((name) => [name, name.toLowerCase()]).map((name) => [name, '']),
  ),
  ...own,
});
