import { randomInt } from 'node:crypto';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:net';

/** Any connection on this machine may be given one of these, at any moment. */
const [lowest, highest] = readFileSync('/proc/sys/net/ipv4/ip_local_port_range', 'utf8').split(/\s+/).map(Number);
/** `fetch` refuses some ports below this one. */
const first = 10_081;
const quiet = Array.from({ length: 65_536 - first }, (_, index) => first + index).filter(
  (port) => port < lowest || port > highest,
);

const listens = (socket) =>
  once(socket, 'listening').then(
    () => true,
    (error) => (error.code === 'EADDRINUSE' ? false : Promise.reject(error)),
  );

async function isFree(socket) {
  const free = await listens(socket);
  await new Promise((resolve) => socket.close(resolve));
  return free;
}

/** An abstract socket tells the other test processes that a port is spoken for, until this one ends. */
const claim = (port) => listens(createServer().listen(`\0perennial-port-${port}`).unref());

/** A loopback port that is free for TCP and UDP, and stays so until its server starts, or starts again. */
export async function freePort() {
  const offset = randomInt(quiet.length + 1);
  for (const port of [...quiet.slice(offset), ...quiet.slice(0, offset)]) {
    if (!(await claim(port)) || !(await isFree(createServer().listen(port, '127.0.0.1')))) continue;
    if (await isFree(createSocket('udp4').bind(port, '127.0.0.1'))) return port;
  }
  // The kernel's range covers them all, so its own choice is the best there is.
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await new Promise((resolve) => server.close(resolve));
  return port;
}
