// How an operator reaches the server in acme.ts. This is JavaScript, since host.js runs without a compiler.
import { once } from 'node:events';
import { request } from 'node:http';

// A stored order holds its URLs under a MAC, so the address cannot change. It is on loopback, but not 127.0.0.1, from
// which outgoing connections take their ports.
export const address = { host: '127.0.85.55', port: 8555 };
export const origin = `http://${address.host}:${address.port}`;

async function send(method, record) {
  const sent = request(`${origin}/dns`, { method, agent: false }).end(JSON.stringify(record));
  const [reply] = await once(sent, 'response');
  if (reply.resume().statusCode !== 200) throw new Error('Try again later');
}

export const dnsProviders = {
  recorded: { add: (record) => send('PUT', record), remove: (record) => send('POST', record) },
};
