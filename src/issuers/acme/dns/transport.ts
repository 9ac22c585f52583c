/** One DNS message and its answer, over UDP, TCP or HTTPS. */
import { createSocket } from 'node:dgram';
import { connect, isIPv6 } from 'node:net';
import packet, { type Packet } from 'dns-packet';
import { second } from '../../../api/time.ts';
import { measured } from '../../../runtime/measures.ts';
import { Fault } from '../../fault.ts';
import { Http } from '../../http.ts';
import type { DriverContext } from '../../issuer.ts';

export type Transport = Pick<DriverContext, 'timeout' | 'signal' | 'now'>;
export type Response = Packet & { rcode: string; bytes: Buffer };

const longestWait = 5 * second;
const truncated = 0x02;

function addressOf(server: string): { host: string; port: number } {
  const [, host = server, port = '53'] = /^\[(.+)\](?::(\d+))?$/.exec(server) ?? /^([^:]+):(\d+)$/.exec(server) ?? [];
  return { host, port: Number(port) };
}

type Start = (done: (reply: Buffer) => void, fail: (error: Error) => void) => () => void;

const overUdp =
  (server: string, message: Buffer): Start =>
  (done, fail) => {
    const { host, port } = addressOf(server);
    const socket = createSocket(isIPv6(host) ? 'udp6' : 'udp4').on('error', fail);
    let resend: NodeJS.Timeout | undefined;
    socket.on('message', (reply) => reply.subarray(0, 2).equals(message.subarray(0, 2)) && done(reply));
    socket.on('connect', () => {
      socket.send(message);
      resend = setInterval(() => socket.send(message), second);
    });
    socket.connect(port, host);
    return () => {
      clearInterval(resend);
      socket.close();
    };
  };

const overTcp =
  (server: string, message: Buffer): Start =>
  (done, fail) => {
    const socket = connect(addressOf(server)).on('error', fail);
    let received = Buffer.alloc(0);
    socket.on('close', () => fail(new Error('closed')));
    socket.on('data', (chunk: Buffer) => {
      received = Buffer.concat([received, chunk]);
      const end = received.length < 2 ? Infinity : 2 + received.readUInt16BE();
      if (received.length >= end) done(received.subarray(2, end));
    });
    socket.write(Buffer.concat([Buffer.of(message.length >> 8, message.length & 0xff), message]));
    return () => socket.destroy();
  };

async function limited({ timeout, signal }: Transport, server: string, start: Start): Promise<Buffer> {
  const ends: (() => void)[] = [];
  try {
    return await new Promise<Buffer>((resolve, reject) => {
      const stop = (): void => reject(new Error('stopped'));
      const timer = setTimeout(stop, Math.min(timeout, longestWait));
      signal.addEventListener('abort', stop);
      ends.push(() => (clearTimeout(timer), signal.removeEventListener('abort', stop)));
      ends.push(start(resolve, reject));
    });
  } catch (error) {
    const { code, syscall } = error as NodeJS.ErrnoException;
    const cause = syscall === 'getaddrinfo' ? 'has a name that does not resolve' : 'does not answer';
    throw new Fault('ServerUnreachable', `The name server ${server} ${cause}${code ? ` (${code})` : ''}.`);
  } finally {
    for (const end of ends) end();
  }
}

export async function exchange(context: Transport, server: string, message: Buffer, tcp = false): Promise<Response> {
  let bytes: Buffer;
  if (server.startsWith('https://')) {
    const type = 'application/dns-message';
    const reply = await new Http('dns', context).send(server, {
      headers: { 'Content-Type': type, Accept: type },
      body: message,
    });
    if (!reply.ok) throw reply.refusal(undefined);
    bytes = reply.body;
  } else {
    bytes = await measured('dns', limited(context, server, (tcp ? overTcp : overUdp)(server, message)));
    if (!tcp && (bytes[2] ?? 0) & truncated) return exchange(context, server, message, true);
  }
  try {
    return { rcode: '', ...packet.decode(bytes), bytes };
  } catch {
    throw new Fault('BadReply', `The reply from the name server ${server} is not DNS.`);
  }
}
