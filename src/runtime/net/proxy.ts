/** Which proxy a call goes through. The variables mean what they mean to kubectl. */
import { isIP } from 'node:net';
import ipaddr from 'ipaddr.js';
import type { Log } from '../log.ts';

export interface Proxy {
  /** Has no login in it, so it may be shown. */
  address: string;
  /** The variable or the field that names it. */
  source: string;
  protocol: string;
  host: string;
  port: number;
  login?: { user: string; password: string };
}

/** Its message quotes nothing of the setting, which may hold a password. */
export class BadProxy extends Error {}

type Environment = Record<string, string | undefined>;

const socksPort = 1080;
const defaultPorts: Record<string, number> = { 'http:': 80, 'https:': 443 };
const variables: Record<string, string> = { 'https:': 'HTTPS_PROXY', 'http:': 'HTTP_PROXY' };
/** The last is Google's name for a link-local address. */
const nearbyNames = /(^|\.)(localhost|svc|cluster\.local)$|^metadata\.google\.internal$/;
const nearbyRanges = ['loopback', 'linkLocal', 'unspecified'];

/** Without the brackets of an IPv6 address. */
export const hostOf = ({ hostname }: URL): string => hostname.replace(/^\[|\]$/g, '');

/** What is no valid escape was meant as it stands. */
function unescaped(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

export function parseProxy(text: string, source: string): Proxy {
  // A URL parser would end the password at a "/", "?" or "#" that is not escaped, and take its start for the port.
  const [, scheme = 'http', userInfo, place = ''] = /^(?:(\w+):\/\/)?(?:(.*)@)?(.*)$/s.exec(text.trim()) ?? [];
  const protocol = `${scheme.toLowerCase()}:`;
  const usualPort = /^socks(4a?|5h?)?:$/.test(protocol) ? socksPort : defaultPorts[protocol];
  const written = `${protocol}//${place}`;
  const url = usualPort && URL.canParse(written) ? new URL(written) : undefined;
  if (!usualPort || !url?.hostname) {
    const form = '"http://USER:PASSWORD@proxy.example:3128", with http, https or socks5';
    throw new BadProxy(`${source} is not the URL of a proxy. Write it as in ${form}.`);
  }
  const port = Number(url.port) || usualPort;
  const [user = '', ...rest] = userInfo?.split(':') ?? [];
  const login = userInfo ? { user: unescaped(user), password: unescaped(rest.join(':')) } : undefined;
  return { address: `${protocol}//${url.hostname}:${port}`, source, protocol, host: hostOf(url), port, login };
}

/** Upper case wins, and an empty variable counts as none. */
function variable(upper: string, env: Environment): { name: string; text: string } | undefined {
  return [upper, upper.toLowerCase()].map((name) => ({ name, text: env[name]?.trim() ?? '' })).find(({ text }) => text);
}

const exemptions = (env: Environment): string[] => variable('NO_PROXY', env)?.text.match(/[^\s,]+/g) ?? [];

function inRange(host: string, range: string): boolean {
  const cidr = isIP(range) ? `${range}/${isIP(range) === 4 ? 32 : 128}` : range;
  if (!ipaddr.isValidCIDR(cidr)) return false;
  const [address, [network, bits]] = [ipaddr.process(host), ipaddr.parseCIDR(cidr)];
  return address.kind() === network.kind() && address.match(network, bits);
}

/** `entry` is one of NO_PROXY. */
function covers(entry: string, host: string, port: number): boolean {
  if (entry === '*') return true;
  const [, where = entry, only] = /^\[(.+)\](?::(\d+))?$/.exec(entry) ?? /^([^:]+):(\d+)$/.exec(entry) ?? [];
  if (only && Number(only) !== port) return false;
  if (isIP(host)) return inRange(host, where);
  const domain = where.toLowerCase().replace(/^\*(?=\.)|\.$/g, '');
  return domain.startsWith('.') ? host.endsWith(domain) : host === domain || host.endsWith(`.${domain}`);
}

/** To a proxy these mean something else or nothing, and what is sent to them holds credentials. */
function isNearby(host: string, { KUBERNETES_SERVICE_HOST: apiServer }: Environment): boolean {
  if (!isIP(host)) return nearbyNames.test(host) || host === apiServer?.toLowerCase();
  return nearbyRanges.includes(ipaddr.process(host).range()) || inRange(host, apiServer ?? '');
}

export function proxyFor(url: URL, env: Environment = process.env): Proxy | undefined {
  const found = variable(variables[url.protocol] ?? '', env);
  if (!found) return undefined;
  const host = hostOf(url).replace(/\.$/, '');
  const port = Number(url.port || defaultPorts[url.protocol]);
  if (isNearby(host, env) || exemptions(env).some((entry) => covers(entry, host, port))) return undefined;
  return parseProxy(found.text, found.name);
}

/** For the start. A bad variable stops only the calls that need it. */
export function logProxies(log: Log, env: Environment = process.env): void {
  const exempt = exemptions(env);
  const except = exempt.length > 0 ? `, except to ${exempt.join(', ')}` : '';
  for (const [protocol, upper] of Object.entries(variables)) {
    const found = variable(upper, env);
    if (!found) continue;
    const calls = `Outside calls by ${protocol.slice(0, -1).toUpperCase()}`;
    try {
      log.info(`${calls} go through the proxy ${parseProxy(found.text, found.name).address} (${found.name})${except}.`);
    } catch (error) {
      if (!(error instanceof BadProxy)) throw error;
      log.warn(`${calls} will fail: ${error.message}`);
    }
  }
}
