/** The look-ups of DNS-01: aliases, zones, and whether a value can be seen. */
import type { RecordType } from 'dns-packet';
import packet from 'dns-packet';
import { randomInt } from 'node:crypto';
import { getServers } from 'node:dns';
import { isIPv6 } from 'node:net';
import { Fault } from '../../fault.ts';
import type { Settings } from '../../settings.ts';
import { exchange, type Response, type Transport } from './transport.ts';

export interface TxtValue {
  /** In lower case, without the last dot. */
  name: string;
  value: string;
}

/** The name and each domain above it, longest first. */
export const domainsOf = (name: string): string[] =>
  name.split('.').map((_, index, labels) => labels.slice(index).join('.'));

const mostAliases = 10;
const mostServers = 13;

/** The data of the answers of one type for one name, as text. */
function recordsIn({ answers = [] }: Response, name: string, type: RecordType): string[] {
  return answers.flatMap((answer) => {
    if (answer.type !== type || answer.name.toLowerCase() !== name || !('data' in answer)) return [];
    if (answer.type === 'TXT') return [[answer.data].flat().join('')];
    return [typeof answer.data === 'string' ? answer.data.toLowerCase() : ''];
  });
}

export class Resolver {
  constructor(
    private readonly context: Transport,
    private readonly settings: Settings['dns01'],
  ) {}

  /** Where the CNAMEs from a name end. */
  async follow(name: string): Promise<string> {
    for (let at = name, hops = 0; hops < mostAliases; hops++) {
      const [target] = recordsIn(await this.#ask(this.#recursive, at, 'CNAME'), at, 'CNAME');
      if (!target) return at;
      at = target;
    }
    throw new Fault('IssuanceFailed', `The CNAMEs from ${name} do not end after ${mostAliases}. Look for a loop.`);
  }

  async zoneOf(name: string, servers = this.#recursive): Promise<string> {
    for (const domain of domainsOf(name)) {
      const { answers = [] } = await this.#ask(servers, domain, 'SOA');
      // Behind an alias, the SOA is that of the alias's target.
      const zone = answers.some(({ type }) => type === 'CNAME')
        ? undefined
        : answers.find(({ type }) => type === 'SOA');
      if (zone) return zone.name.toLowerCase();
    }
    throw new Fault('IssuanceFailed', `${servers.join(', ')} knows no zone for ${name}.`);
  }

  /** Why the CA might not see the value yet. Every server must have it, since the CA may ask any. */
  async lacks({ name, value }: TxtValue): Promise<string | undefined> {
    const { nameserversOnly } = this.settings;
    const servers = nameserversOnly ? this.#recursive.map((server) => [server]) : await this.#authoritative(name);
    for (const addresses of servers) {
      const response = await this.#ask(addresses, name, 'TXT', nameserversOnly ?? false);
      if (recordsIn(response, name, 'TXT').includes(value)) continue;
      const [alias] = recordsIn(response, name, 'CNAME');
      return alias
        ? `it is a CNAME of ${alias}. To put the record there, set cnameStrategy: Follow.`
        : `${addresses[0] ?? ''} does not have it yet.`;
    }
    return undefined;
  }

  get #recursive(): string[] {
    return this.settings.nameservers ?? getServers();
  }

  /** The addresses of each server of the zone. */
  async #authoritative(name: string): Promise<string[][]> {
    const zone = await this.zoneOf(name);
    const hosts = recordsIn(await this.#ask(this.#recursive, zone, 'NS'), zone, 'NS').sort();
    if (hosts.length === 0) throw new Fault('IssuanceFailed', `The zone ${zone} has no name servers.`);
    return Promise.all(
      hosts.slice(0, mostServers).map(async (host) => {
        const replies = await Promise.all(
          (['A', 'AAAA'] as const).map((type) => this.#ask(this.#recursive, host, type)),
        );
        const addresses = replies
          .flatMap(({ answers = [] }) => answers)
          .flatMap((answer) => (answer.type === 'A' || answer.type === 'AAAA' ? [answer.data] : []));
        if (addresses.length === 0) throw new Fault('IssuanceFailed', `The name server ${host} has no address.`);
        return addresses.sort().map((ip) => `${isIPv6(ip) ? `[${ip}]` : ip}:${this.settings.port ?? 53}`);
      }),
    );
  }

  /** From the first of the servers that answers. */
  async #ask(servers: string[], name: string, type: RecordType, recursive = true): Promise<Response> {
    let fault: unknown;
    for (const server of servers) {
      const flags = recursive ? packet.RECURSION_DESIRED : 0;
      const message = packet.encode({ type: 'query', id: randomInt(2 ** 16), flags, questions: [{ name, type }] });
      try {
        const response = await exchange(this.context, server, message);
        if (response.rcode === 'NOERROR' || response.rcode === 'NXDOMAIN') return response;
        fault ??= new Fault('ServerRefused', `The name server ${server} answered ${response.rcode} for ${name}.`);
      } catch (error) {
        fault ??= error;
      }
    }
    throw fault instanceof Error ? fault : new Fault('ServerUnreachable', 'This machine has no name server.');
  }
}
