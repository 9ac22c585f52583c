/** Says which hop of a request failed: the proxy, the name, TLS or the server. It quotes no reply. */
import type { Proxy } from './proxy.ts';
import type { Attempt } from './route.ts';

/** `status` and `refusal` are what a proxy answered, by HTTP or by SOCKS. */
export type Failure = NodeJS.ErrnoException & { status?: number; refusal?: string };

const untrusted = /CERT|SIGNATURE|ISSUER|SELF_SIGNED|INVALID_CA|INVALID_PURPOSE/;
const badHandshake = /^ERR_SSL_|EPROTO/;

export const isUntrusted = ({ code = '' }: Failure): boolean => untrusted.test(code) && !badHandshake.test(code);

export const serverOf = ({ url, proxy }: Attempt): string =>
  proxy ? `${url.origin} (through the proxy ${proxy.address})` : url.origin;

function proxyFailure({ address, source, login }: Proxy, origin: string, failure: Failure): string {
  const { code = 'no reply', status = 0, refusal, syscall, message } = failure;
  const proxy = `The proxy ${address}`;
  const answer = refusal ?? `HTTP ${status}`;
  const isAboutLogin = status === 401 || status === 407 || /authentication/i.test(refusal ?? '');
  if (isAboutLogin && !login)
    return `${proxy} wants a login (${answer}), on the way to ${origin}. Put USER:PASSWORD@ before its host in ${source}.`;
  if (isAboutLogin)
    return `${proxy} refused the login (${answer}), on the way to ${origin}. Check the user and password in ${source}.`;
  if (status >= 500 || refusal)
    return `${proxy} could not reach ${origin} (${answer}). Check that name and port, and the proxy's log.`;
  if (status) return `${proxy} refused to connect to ${origin} (${answer}). Have it allow that host and port.`;
  if (isUntrusted(failure)) {
    const cure = 'Check its name, and that its root is in the file that NODE_EXTRA_CA_CERTS names.';
    return `The certificate of the proxy ${address} is not trusted (${message.trim()}). ${cure}`;
  }
  const cure = `on the way to ${origin}. Check ${source}`;
  if (syscall === 'getaddrinfo') return `The name of the proxy ${address} does not resolve (${code}), ${cure}.`;
  if (badHandshake.test(code))
    return `The TLS handshake with the proxy ${address} failed (${code}), ${cure}: most proxies take "http://".`;
  if (code.startsWith('HPE_')) return `The reply from the proxy ${address} is not HTTP, ${cure}.`;
  return `Cannot reach the proxy ${address} (${code}), ${cure}.`;
}

/** `trustCure` is what to do about a server's certificate that does not verify. */
export function describeFailure(attempt: Attempt, failure: Failure, trustCure: string): string {
  const { url, proxy, hop } = attempt;
  const { code = 'no reply', message } = failure;
  const server = serverOf(attempt);
  if (proxy && hop === 'proxy') return proxyFailure(proxy, url.origin, failure);
  if (hop === 'name') return `Cannot reach ${server}: its name does not resolve (${code}). Check the URL.`;
  if (hop === 'connection') return `Cannot reach ${server} (${code}).`;
  if (isUntrusted(failure)) return `The certificate of ${server} is not trusted (${message.trim()}). ${trustCure}`;
  if (hop === 'tls' || badHandshake.test(code)) {
    const cure = 'Check that it speaks HTTPS, and whether it wants a client certificate.';
    return `The TLS handshake with ${server} failed (${code}). ${cure}`;
  }
  if (code.startsWith('HPE_')) return `The reply from ${server} is not HTTP. Check the URL.`;
  return `The connection to ${server} ended before the reply did (${code}).`;
}

export function describeTimeout(attempt: Attempt, timeout: number): string {
  const { url, proxy, hop } = attempt;
  const [server, within] = [serverOf(attempt), `within ${timeout / 1000} s`];
  if (proxy && hop === 'proxy')
    return `The proxy ${proxy.address} opened no connection to ${url.origin} ${within}. Check the scheme and port in ${proxy.source}, and the proxy's log.`;
  if (hop === 'name') return `Cannot reach ${server}: its name did not resolve ${within}.`;
  if (hop === 'connection') return `Cannot reach ${server}: it accepted no connection ${within}.`;
  if (hop === 'tls') return `The TLS handshake with ${server} did not end ${within}.`;
  return `${server} did not answer ${within}.`;
}
