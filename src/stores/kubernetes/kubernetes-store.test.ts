/** What a real API server cannot be made to do on demand. The contract suite covers the rest against a real one. */
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { writeKubeconfig } from '../../../test/support/cluster.ts';
import { scratch } from '../../../test/support/processes.ts';
import { opensslCA } from '../../../test/support/x509.ts';
import { kinds } from '../../api/kinds.ts';
import { Credentials } from './credentials.ts';
import { KubernetesStore } from './kubernetes-store.ts';
import { lineReader } from './replies.ts';

const ref = { namespace: 'a', name: 'b' };
const line = (type, object) => `${JSON.stringify({ type, object })}\n`;

async function serving(handle, { user, timeouts } = {}) {
  const server = createServer(handle).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const kubeconfig = writeKubeconfig(
    join(scratch(), 'config'),
    { server: `http://127.0.0.1:${server.address().port}/prefix` },
    user,
  );
  return new KubernetesStore(new Credentials({ kubeconfig }), timeouts);
}

const watch = (store, seen = []) =>
  store.watch(kinds.Secret, {}, '5', (change) => seen.push(change), new AbortController().signal);

it('reads lines and characters wherever the chunks end', () => {
  const bytes = Buffer.from('{"a":"blåbær 🌱"}\n\n{"b":1}\n');
  for (let cut = 0; cut <= bytes.length; cut++) {
    const lines = [];
    [bytes.subarray(0, cut), bytes.subarray(cut)].forEach(lineReader((text) => lines.push(text)));
    expect(lines).toEqual(['{"a":"blåbær 🌱"}', '{"b":1}']);
  }
});

it('asks for bookmarks and a timeout, and sees a 410 inside a 200', async () => {
  let url;
  const store = await serving((request, response) => {
    ({ url } = request);
    response.end(
      line('BOOKMARK', { metadata: { resourceVersion: '7' } }) + line('ERROR', { code: 410, message: 'too old' }),
    );
  });
  const seen = [];
  await expect(watch(store, seen)).rejects.toMatchObject({ code: 'Expired' });
  expect(seen).toEqual([{ type: 'bookmark', version: '7' }]);
  expect(url).toBe('/prefix/api/v1/secrets?watch=true&resourceVersion=5&allowWatchBookmarks=true&timeoutSeconds=290');
});

it('ends a watch that has gone silent', async () => {
  const store = await serving((_, response) => response.flushHeaders(), {
    timeouts: { request: 1000, serverWatch: 0, watch: 50 },
  });
  await expect(watch(store)).rejects.toMatchObject({
    code: 'Unavailable',
    message: expect.stringContaining('no end to the reply'),
  });
});

it.each([200, 500])('stops reading a reply with status %i that has no end', async (status) => {
  const store = await serving((_, response) => response.writeHead(status).write(Buffer.alloc(33 * 2 ** 20, 'x')));
  await expect(store.get(kinds.Secret, ref)).rejects.toThrow('limit of 32 MiB');
  await expect(watch(store)).rejects.toThrow('limit of 32 MiB');
});

it('tries again when it is throttled', async () => {
  const statuses = [429, 429, 200];
  const store = await serving((_, response) =>
    response.writeHead(statuses.shift(), { 'Retry-After': '0.01' }).end('{"metadata":{}}'),
  );
  expect(await store.get(kinds.Secret, ref)).toEqual({ metadata: {} });
});

it.each([
  [200, (key) => `{"data": "${key}`],
  [502, (key) => `<html>${key}`],
  [400, (key) => JSON.stringify({ message: `denied: {"tls.key":"${key}"}` })],
])('quotes no key from a reply with status %i', async (status, body) => {
  const store = await serving((_, response) => response.writeHead(status).end(body('S2V5'.repeat(40))));
  await expect(store.get(kinds.Secret, ref)).rejects.toSatisfy(({ message }) => !message.includes('S2V5'));
});

it('logs in with a credential plugin, and quotes nothing that a failed one printed', async () => {
  const plugin = (script) => ({ user: { exec: { command: process.execPath, args: ['-e', script] } } });
  const echo = (request, response) => response.end(JSON.stringify(request.headers));
  const good = await serving(echo, plugin('console.log(JSON.stringify({status: {token: "t0ken"}}))'));
  expect((await good.get(kinds.Secret, ref)).authorization).toBe('Bearer t0ken');
  const bad = await serving(echo, plugin('console.log("t0ken")'));
  await expect(bad.get(kinds.Secret, ref)).rejects.toSatisfy(
    ({ message }) => /plugin failed/.test(message) && !message.includes('t0ken'),
  );
});

it.each([
  ['is damaged', () => 't0ken'],
  ['belongs to another certificate', () => opensslCA()['tls.key']],
])('names the fields when the client key %s, and quotes none of it', async (_, keyOf) => {
  const key = keyOf();
  const user = { 'client-certificate-data': btoa(opensslCA()['tls.crt']), 'client-key-data': btoa(key) };
  const kubeconfig = writeKubeconfig(join(scratch(), 'config'), { server: 'https://127.0.0.1' }, user);
  await expect(new Credentials({ kubeconfig }).access()).rejects.toSatisfy(
    ({ message }) => /client-key must be PEM and belong together/.test(message) && !/t0ken|PRIVATE/.test(message),
  );
});

it('reads a token file again after a 401', async () => {
  const tokenFile = join(scratch(), 'token');
  writeFileSync(tokenFile, 'old\n');
  const store = await serving(
    ({ headers }, response) => response.writeHead(headers.authorization === 'Bearer new' ? 200 : 401).end('{}'),
    { user: { tokenFile } },
  );
  await expect(store.get(kinds.Secret, ref)).rejects.toMatchObject({ code: 'Refused' });
  writeFileSync(tokenFile, 'new\n');
  expect(await store.get(kinds.Secret, ref)).toEqual({});
});

it('quotes nothing from a kubeconfig that does not parse', () => {
  const kubeconfig = join(scratch(), 'config');
  writeFileSync(kubeconfig, 'users:\n- user: {token: t0ken\n');
  expect(() => new Credentials({ kubeconfig })).toThrow(/config: it is not a valid kubeconfig\.$/);
});
