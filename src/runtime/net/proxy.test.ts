/** Only the choice is tested here, so nothing is sent to any of these addresses. */
import { expect, it } from 'vitest';
import { logProxies, parseProxy, proxyFor } from './proxy.ts';

const both = { HTTPS_PROXY: 'http://secure.test:3128', HTTP_PROXY: 'http://plain.test:3128' };
const chosen = (url: string, env: Record<string, string> = {}): string | undefined =>
  proxyFor(new URL(url), { ...both, ...env })?.host;

it('takes the variable of the scheme, in upper case before lower', () => {
  expect([chosen('https://ca.test'), chosen('http://ca.test')]).toEqual(['secure.test', 'plain.test']);
  expect(chosen('https://ca.test', { https_proxy: 'lower.test' })).toBe('secure.test');
  expect(chosen('https://ca.test', { HTTPS_PROXY: '', https_proxy: 'lower.test' })).toBe('lower.test');
  expect(chosen('https://ca.test', { HTTPS_PROXY: ' ' })).toBeUndefined();
  expect(chosen('https://ca.test', { no_proxy: 'ca.test' })).toBeUndefined();
});

it.each([
  ...['localhost', 'LOCALHOST.', 'app.localhost', '127.0.0.1', '127.8.9.10', '[::1]', '[::ffff:127.0.0.1]', '0.0.0.0'],
  ...['169.254.169.254', '169.254.170.23', '[fe80::1]', 'metadata.google.internal.'],
  ...['vault.vault.svc', 'vault.vault.svc.cluster.local.', 'kubernetes.default.svc:443'],
])('never sends %s through one', (host) => {
  expect([chosen(`https://${host}`), chosen(`http://${host}`)]).toEqual([undefined, undefined]);
});

it.each(['notlocalhost', 'localhost.test', 'svc.test', 'mysvc', 'mycluster.local', '10.96.0.2', '[fd00::2]'])(
  'does send %s through one',
  (host) => expect(chosen(`https://${host}`, { KUBERNETES_SERVICE_HOST: '10.96.0.1' })).toBe('secure.test'),
);

it.each([
  ['10.96.0.1', '10.96.0.1'],
  ['fd00:0:0::1', '[fd00::1]'],
  ['API.cluster.test', 'api.cluster.test'],
])("never sends the Pod's API server %s through one", (own, host) => {
  expect(chosen(`https://${host}`, { KUBERNETES_SERVICE_HOST: own })).toBeUndefined();
});

it.each([
  ['*', ['ca.test', '10.0.0.1'], []],
  ['corp.test', ['corp.test', 'ca.corp.test', 'ca.corp.test.'], ['notcorp.test', 'corp.test.example']],
  ['.Corp.test', ['ca.corp.test'], ['corp.test']],
  ['*.corp.test', ['a.b.corp.test'], ['corp.test']],
  ['ca.test:8200', ['ca.test:8200'], ['ca.test']],
  ['ca.test:443', ['ca.test'], ['ca.test:8200']],
  ['10.0.0.0/8,fd00::/8', ['10.1.2.3', '[fd00::5]:8200'], ['11.0.0.1', '[fc00::1]', 'ca.test']],
  ['10.0.0.1:8200,[fd00::1]:8200,fd00::2', ['10.0.0.1:8200', '[fd00::1]:8200', '[fd00::2]'], ['10.0.0.1', '[fd00::1]']],
  [' a.test , ,b.test c.test\n', ['a.test', 'b.test', 'c.test'], ['d.test']],
  ['0.0.1,10.0.0.0/99,.', [], ['10.0.0.1', 'ca.test']],
])('reads NO_PROXY=%j', (NO_PROXY, direct, proxied) => {
  const isDirect = (host: string): boolean => !chosen(`https://${host}`, { NO_PROXY });
  expect([...direct, ...proxied].filter(isDirect)).toEqual(direct);
});

it.each([
  ['proxy.test:3128', 'http://proxy.test:3128'],
  ['10.0.0.1:3128', 'http://10.0.0.1:3128'],
  ['HTTP://Proxy.test/\n', 'http://proxy.test:80'],
  ['https://[fd00::1]', 'https://[fd00::1]:443'],
  ['socks5h://proxy.test', 'socks5h://proxy.test:1080'],
])('reads the address %j', (text, address) => expect(parseProxy(text, 'X')).toMatchObject({ address }));

it.each(['p@ss:w/rd', '123#abc?d', '100%', 'blå bær\\+'])('reads the password %j, escaped or not', (password) => {
  for (const written of [password, encodeURIComponent(password)]) {
    const proxy = parseProxy(`http://CORP%5Cme:${written}@proxy.test:3128`, 'X');
    expect(proxy).toMatchObject({ address: 'http://proxy.test:3128', login: { user: 'CORP\\me', password } });
  }
});

it('names each proxy at the start, and warns of a bad one, with no login', () => {
  const lines: string[] = [];
  const note = (line: string): void => void lines.push(line);
  const env = { https_proxy: 'me:s3cret@proxy.test:3128', HTTP_PROXY: 'ftp://me:s3cret@proxy.test', NO_PROXY: 'a,b' };
  logProxies({ info: note, warn: note, error: note }, env);
  expect(lines).toEqual([
    'Outside calls by HTTPS go through the proxy http://proxy.test:3128 (https_proxy), except to a, b.',
    expect.stringMatching(/^Outside calls by HTTP will fail: HTTP_PROXY is not the URL of a proxy\./),
  ]);
  expect(lines.join()).not.toContain('s3cret');
});
