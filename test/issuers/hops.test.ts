/** One outside call, straight and through a real proxy: that it arrives, and which hop a failure names. */
import dns from 'node:dns';
import { once } from 'node:events';
import net from 'node:net';
import { afterAll, beforeAll, describe, expect, it, onTestFinished, vi } from 'vitest';
import { Http } from '../../src/issuers/http.ts';
import { useEnvironment } from '../support/dns-services.ts';
import { freePort } from '../support/ports.ts';
import { until } from '../support/processes.ts';
import { proxyEnvironment, startOutside, startTinyproxy } from '../support/servers/proxies.ts';
import { misbehaviours, serve, serverIdentity } from '../support/servers/stub.ts';

let outside, tinyproxy, plain, secure;
beforeAll(async () => {
  tinyproxy = await startTinyproxy((outside = await startOutside()));
  const echo = (call) => misbehaviours[call.path.slice(1)]?.() ?? { body: JSON.stringify(call) };
  [plain, secure] = await Promise.all([serve(echo), serve(echo, { tls: true })]);
  outside.expose('http://ca.outside.test', plain.url);
  outside.expose('https://ca.outside.test', plain.url);
  outside.expose('https://whole.outside.test', secure.url, { inspect: false });
});
afterAll(() => Promise.all([outside?.stop(), tinyproxy?.stop(), plain?.close(), secure?.close()]));

const trusting = (text) => ({ caBundle: { field: 'spec.caBundle', text } });
const through = (url) => useEnvironment(proxyEnvironment({ HTTPS_PROXY: url, http_proxy: url }));
const client = ({ timeout = 20_000, signal = new AbortController().signal, ...tls } = {}) =>
  new Http('test', { timeout, signal, now: Date.now }, { ...trusting(outside.root), ...tls });
const failureOf = (url, options) =>
  client(options)
    .send(url)
    .then(
      ({ status }) => `HTTP ${status}`,
      ({ reason, message }) => `${reason}: ${message}`,
    );

/** A server that does not speak HTTP. `open` holds its connections. */
async function raw(greet = () => undefined) {
  const open = new Set();
  const server = net.createServer((socket) => {
    open.add(socket.resume().on('error', () => undefined));
    socket.on('close', () => open.delete(socket)).once('data', () => greet(socket));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => (server.close(), open.forEach((socket) => socket.destroy())));
  return { open, at: `127.0.0.1:${server.address().port}` };
}

/** In the place of the system's resolver. */
function resolving(answer) {
  const real = dns.lookup;
  const spy = vi.spyOn(dns, 'lookup').mockImplementation((name, ...rest) => {
    if (net.isIP(name)) real(name, ...rest);
    else answer(rest.at(-1));
  });
  onTestFinished(() => spy.mockRestore());
}
const unknownName = (done) =>
  setImmediate(done, Object.assign(new Error('unknown'), { code: 'ENOTFOUND', syscall: 'getaddrinfo' }));

describe('through tinyproxy', () => {
  it.each(['http', 'https'])('%s arrives whole, and without the login of the proxy', async (scheme) => {
    through(tinyproxy.url(Buffer.from(tinyproxy.password).toString('hex').replace(/../g, '%$&')));
    const http = client();
    for (const body of ['one', 'two']) {
      const call = JSON.parse((await http.send(`${scheme}://ca.outside.test/sign?a=b%20c`, { body })).body);
      expect(call).toMatchObject({ method: 'POST', path: '/sign?a=b%20c', body, headers: { host: 'ca.outside.test' } });
      expect(call.headers).not.toHaveProperty('proxy-authorization');
    }
  });

  it('keeps its tunnel, and checks the server at the far end', async () => {
    through(tinyproxy.url());
    const [url, roots] = ['https://whole.outside.test', trusting(serverIdentity().ca)];
    const http = client({ ...roots, serverName: 'localhost' });
    outside.seen.length = 0;
    for (const path of ['/a', '/b']) expect((await http.send(url + path)).status).toBe(200);
    expect(outside.seen).toEqual(['CONNECT whole.outside.test:443']);
    expect(await failureOf(url, roots)).toMatch(/^ServerUntrusted: .*whole.outside.test. is not in the cert/);
  });

  it('says where the root of a proxy that inspects TLS belongs', async () => {
    through(tinyproxy.url());
    const failure = (text) => failureOf('https://ca.outside.test', trusting(text));
    expect(await failure(undefined)).toMatch(/^ServerUntrusted: .*through the proxy.*root in .*NODE_EXTRA_CA_CERTS/);
    expect(await failure(serverIdentity().ca)).toContain("put the proxy's root in spec.caBundle too");
    expect(await failure(serverIdentity().ca + outside.root)).toBe('HTTP 200');
  });

  it.each(['wr@ng:p/ss#1', encodeURIComponent('wr@ng:p/ss#1')])('does not show the wrong password %s', async (text) => {
    through(tinyproxy.url(text));
    expect(await failureOf('https://ca.outside.test')).toBe(
      `ServerUnreachable: The proxy ${tinyproxy.address} refused the login (HTTP 401), on the way to https://ca.outside.test. Check the user and password in HTTPS_PROXY.`,
    );
    expect(await failureOf('http://ca.outside.test')).toMatch(/The proxy \S+ refused the login .* in http_proxy\.$/);
  });

  it('tells its refusals from those of the server', async () => {
    through(tinyproxy.url());
    expect(await failureOf('https://ca.outside.test:8200')).toMatch(/The proxy \S+ refused to connect to .*HTTP 403/);
    expect(await failureOf('https://gone.outside.test')).toMatch(/The proxy \S+ could not reach .*HTTP 502/);
    expect(await failureOf('https://ca.outside.test/hangs', { timeout: 1500 })).toContain(
      `https://ca.outside.test (through the proxy ${tinyproxy.address}) did not answer within 1.5 s`,
    );
    expect(await failureOf('https://ca.outside.test/flood')).toContain('limit of 4 MiB');
    through(tinyproxy.address);
    for (const scheme of ['http', 'https'])
      expect(await failureOf(`${scheme}://ca.outside.test`)).toMatch(/wants a login \(HTTP 407\).*Put USER:PASSWORD@/);
  });

  it('goes past it to loopback, and to what NO_PROXY names', async () => {
    through(tinyproxy.url('wrong'));
    vi.stubEnv('NO_PROXY', '.corp.test');
    resolving((done) => setImmediate(done, null, [{ address: '127.0.0.1', family: 4 }]));
    for (const host of ['127.0.0.1', 'localhost', 'vault.vault.svc', 'ca.corp.test'])
      expect(await failureOf(plain.url.replace('127.0.0.1', host))).toBe('HTTP 200');
  });
});

describe('another proxy', () => {
  it('gets a password with any characters, escaped or not', async () => {
    const password = 'p@ss:w/rd #1?å%';
    const proxy = await startOutside({ login: `CORP\\me:${password}` });
    onTestFinished(proxy.stop);
    for (const written of [password, encodeURIComponent(password)])
      for (const scheme of ['http', 'https']) {
        through(`CORP%5Cme:${written}@127.0.0.1:${proxy.port}\n`);
        const url = proxy.expose(`${scheme}://ca.outside.test`, plain.url);
        expect(await failureOf(url, trusting(proxy.root))).toBe('HTTP 200');
      }
  });

  it.each(['http', 'https'])('may have an IPv6 address, for %s', async (scheme) => {
    const proxy = await startOutside({ host: '::1' });
    onTestFinished(proxy.stop);
    through(`http://[::1]:${proxy.port}`);
    const url = proxy.expose(`${scheme}://ca.outside.test`, plain.url);
    expect(await failureOf(url, trusting(proxy.root))).toBe('HTTP 200');
  });

  it("is not trusted by an issuer's own settings", async () => {
    const { cert, key, ca } = serverIdentity();
    const proxy = await startOutside({ tls: { cert, key } });
    onTestFinished(proxy.stop);
    through(`https://localhost:${proxy.port}`);
    for (const scheme of ['http', 'https'])
      expect(await failureOf(`${scheme}://ca.outside.test`, { ...trusting(ca), insecure: true })).toMatch(
        /^ServerUntrusted: The certificate of the proxy .*NODE_EXTRA_CA_CERTS/,
      );
  });

  it.each(['http', 'https'])('is named when it cannot be reached for %s', async (scheme) => {
    const failure = (proxy) => (through(proxy), failureOf(`${scheme}://ca.outside.test`));
    expect(await failure(`me:s3cret@127.0.0.1:${await freePort()}`)).toMatch(
      /Cannot reach the proxy http:\/\/127.0.0.1:\d+ \(ECONNREFUSED\)/,
    );
    expect(await failure(plain.url.replace('http://127.0.0.1', 'https://localhost'))).toContain(
      'handshake with the proxy',
    );
    expect(await failure('me:s3cret@')).toMatch(/_PROXY is not the URL of a proxy/i);
    resolving(unknownName);
    expect(await failure('proxy.test:3128')).toContain('The name of the proxy http://proxy.test:3128 does not resolve');
  });

  it.each(['http', 'socks5'])('is let go of when it hangs, by %s', async (scheme) => {
    const { at, open } = await raw();
    through(`${scheme}://${at}`);
    expect(await failureOf('https://ca.outside.test', { timeout: 300 })).toContain(
      `The proxy ${scheme}://${at} opened no connection to https://ca.outside.test within 0.3 s`,
    );
    await until(() => open.size === 0, { timeout: 10_000 });
    const stop = new AbortController();
    const stopped = failureOf('https://ca.outside.test', { signal: stop.signal });
    await until(() => open.size === 1);
    stop.abort();
    expect(await stopped).toContain('Cannot reach the proxy');
    await until(() => open.size === 0, { timeout: 10_000 });
  });

  it('cannot flood us with headers', async () => {
    through((await raw((socket) => socket.write(`HTTP/1.1 200 OK\r\nX: ${'x'.repeat(2 ** 20)}`))).at);
    expect(await failureOf('https://ca.outside.test')).toMatch(/The reply from the proxy \S+ is not HTTP/);
  });
});

describe('with no proxy', () => {
  it('names the name', async () => {
    through('');
    resolving(unknownName);
    expect(await failureOf('https://ca.test')).toContain('its name does not resolve (ENOTFOUND)');
    dns.lookup.mockImplementation(() => undefined);
    expect(await failureOf('https://ca.test', { timeout: 100 })).toContain('its name did not resolve within 0.1 s');
  });

  it('names TLS', async () => {
    const [silent, closing] = [await raw(), await raw((socket) => socket.destroy())];
    expect(await failureOf(`https://${silent.at}`, { timeout: 500 })).toMatch(/TLS handshake .* did not end within/);
    expect(await failureOf(`https://${closing.at}`)).toMatch(/TLS handshake .* failed \(ECONNRESET\)/);
    expect(await failureOf(plain.url.replace('http', 'https'))).toMatch(/TLS handshake .* speaks HTTPS/);
    expect(await failureOf(secure.url)).toMatch(/^ServerUntrusted: .* root is in spec.caBundle\.$/);
  });

  it('names the server', async () => {
    const [closing, other] = [
      await raw((socket) => socket.destroy()),
      await raw((socket) => socket.end('SSH-2.0\r\n')),
    ];
    expect(await failureOf(`http://127.0.0.1:${await freePort()}`)).toMatch(/Cannot reach \S+ \(ECONNREFUSED\)/);
    expect(await failureOf(`http://${closing.at}`)).toContain('ended before the reply did');
    expect(await failureOf(`http://${other.at}`)).toMatch(/^BadReply: .* is not HTTP/);
    expect(await failureOf(`${plain.url}/hangs`, { timeout: 500 })).toContain(`${plain.url} did not answer within`);
  });
});
