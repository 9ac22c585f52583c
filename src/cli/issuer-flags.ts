/** The flags of `run` that concern issuers which are a server elsewhere. */
import { InvalidArgumentError, Option, type Command } from 'commander';
import { nameserverCure, nameserverPattern } from '../api/acme.ts';
import { timeLimits, type Settings } from '../issuers/settings.ts';
import { messageOf, type Log } from '../runtime/log.ts';
import type { Store } from '../runtime/store.ts';
import { parseAddress, type Address } from './address.ts';
import { parseTimeLimit, parseWait } from './durations.ts';

export interface IssuerFlags {
  issuerTimeout?: number;
  dns01Settle?: number;
  dns01RecursiveNameservers?: string[];
  dns01RecursiveNameserversOnly: boolean;
  http01Address?: Address;
  http01SelfCheck: boolean;
  issuerAmbientCredentials: boolean;
  clusterIssuerAmbientCredentials: boolean;
}

function parseSwitch(text: string): boolean {
  if (text !== 'true' && text !== 'false') throw new InvalidArgumentError('Write true or false.');
  return text === 'true';
}

/** Go's spelling, which cert-manager's flags have: alone, or with "=true" or "=false". */
export const switched = (flag: string, description: string, on: boolean): Option =>
  new Option(`${flag} [true|false]`, description).argParser(parseSwitch).preset('true').default(on);

function parseNameservers(text: string, before: string[] = []): string[] {
  const servers = text.split(',').map((server) => server.trim());
  if (!servers.every((server) => nameserverPattern.test(server))) throw new InvalidArgumentError(nameserverCure);
  return [...before, ...servers];
}

export const withIssuerFlags = (command: Command): Command =>
  command
    .option(
      '--issuer-timeout <duration>',
      'how long one call to a CA, a DNS service or a key provider may take (default: 90s)',
      parseTimeLimit,
    )
    .optionsGroup('For ACME:')
    .option(
      '--dns01-recursive-nameservers <host:port,...>',
      "where to look names up (default: the system's servers); an https:// URL is DNS over HTTPS",
      parseNameservers,
    )
    .addOption(
      switched(
        '--dns01-recursive-nameservers-only',
        'check records on those, and not on the authoritative servers',
        false,
      ),
    )
    .option('--dns01-settle <duration>', 'how long to wait once a record has passed the check (default: 0s)', parseWait)
    .option('--http01-address <host:port>', 'answer HTTP-01 challenges here', parseAddress)
    .addOption(switched('--http01-self-check', 'fetch each HTTP-01 answer before the CA is asked to', true))
    .addOption(switched('--issuer-ambient-credentials', "let Issuers use this process's cloud credentials", false))
    .addOption(switched('--cluster-issuer-ambient-credentials', 'let ClusterIssuers use them', true));

async function serveChallenges(address: Address, log: Log): Promise<NonNullable<Settings['http01']>['responder']> {
  const { Responder } = await import('../issuers/acme/http01/responder.ts');
  const responder = await new Responder().listen(address).catch((error: unknown) => {
    throw new Error(`Cannot listen on --http01-address: ${messageOf(error)}. Choose another.`);
  });
  log.info(`Answering HTTP-01 challenges at ${responder.address.host}, port ${responder.address.port}.`);
  return responder;
}

/** `store` is the cluster, if there is one. */
export async function settingsFrom(flags: IssuerFlags, log: Log, store?: Store): Promise<Partial<Settings>> {
  const responder = flags.http01Address && (await serveChallenges(flags.http01Address, log));
  return {
    ...timeLimits(flags.issuerTimeout),
    ambientCredentials: {
      Issuer: flags.issuerAmbientCredentials,
      ClusterIssuer: flags.clusterIssuerAmbientCredentials,
    },
    dns01: {
      nameservers: flags.dns01RecursiveNameservers,
      nameserversOnly: flags.dns01RecursiveNameserversOnly,
      settle: flags.dns01Settle,
    },
    http01: responder && { responder, selfCheck: flags.http01SelfCheck, store },
  };
}
