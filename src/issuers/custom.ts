/** Issuers and DNS providers that a program brings when it embeds the operator. Their types are part of the library. */
import type { SecretRef } from '../api/server-fields.ts';
import { shortHash } from '../core/request/summary.ts';
import { certsToPem, readCertFile, type Cert } from '../pki/cert.ts';
import { toPem } from '../pki/pem.ts';
import { messageOf } from '../runtime/log.ts';
import type { DnsProvider } from './acme/dns/provider.ts';
import type { CustomContext } from './custom-types.ts';
import { Fault } from './fault.ts';
import type { Connection, DriverContext } from './issuer.ts';

export interface CustomConfig {
  name: string;
  config?: Record<string, unknown>;
}

export function findCustom<T>(known: Record<string, T>, name: string, what: string): T {
  const found = Object.hasOwn(known, name) ? known[name] : undefined;
  if (found) return found;
  const names = Object.keys(known);
  const cure = names.length > 0 ? `Use one of: ${names.join(', ')}.` : 'Only a program that embeds it can add one.';
  throw new Fault('InvalidSpec', `custom.name "${name}" is not ${what} of this operator. ${cure}`);
}

/** Holds their code to a time limit, like any server. */
export async function callCustom<T>(
  context: DriverContext,
  { name, config = {} }: CustomConfig,
  work: (context: CustomContext) => Promise<T>,
): Promise<T> {
  const over = new AbortController();
  const stop = (): void => over.abort();
  const timeout = Math.min(context.timeout, context.customTimeout);
  const timer = setTimeout(stop, timeout);
  context.signal.addEventListener('abort', stop);
  const late = new Promise<never>((_, reject) =>
    over.signal.addEventListener('abort', () => reject(new Error(`It did not answer within ${timeout / 1000} s.`))),
  );
  const secret = (ref: SecretRef): Promise<string> => context.credential('custom.config', ref);
  try {
    return await Promise.race([work({ config, issuer: context.issuer, signal: over.signal, secret }), late]);
  } catch (error) {
    throw error instanceof Fault ? error : new Fault('ServerUnreachable', `${name}: ${messageOf(error)}`);
  } finally {
    clearTimeout(timer);
    context.signal.removeEventListener('abort', stop);
  }
}

function certsIn(pem: unknown, { name }: CustomConfig): [Cert, ...Cert[]] {
  const {
    certs: [first, ...rest],
    fault,
  } = readCertFile(String(pem));
  if (fault) throw new Fault('BadReply', `What ${name} returned ${fault}`);
  if (!first) throw new Fault('BadReply', `${name} returned something else than certificates as PEM.`);
  return [first, ...rest.filter((cert) => cert !== undefined)];
}

export async function connect(config: CustomConfig, context: DriverContext): Promise<Connection> {
  const issuer = findCustom(context.customIssuers, config.name, 'an issuer');
  const [ca, revoke] = [issuer.ca?.bind(issuer), issuer.revoke?.bind(issuer)];

  return {
    origin: ca ? undefined : shortHash(config.name),
    ask: async () => ({
      message: `${config.name} signs.`,
      ca: ca && certsIn(await callCustom(context, config, ca), config),
    }),
    async sign({ csr, duration, requester: { name, namespace } }) {
      const request = { csr: toPem('CERTIFICATE REQUEST', await csr()), duration, certificate: { name, namespace } };
      const [issued, ...chain] = certsIn(await callCustom(context, config, (own) => issuer.sign(request, own)), config);
      return { issued, chain };
    },
    revoke:
      revoke &&
      (async ({ leaf, reason, authority, recorded }) => {
        if (!authority && !recorded)
          throw new Fault('CannotRevoke', `Nothing shows that ${config.name} signed it.`, { final: true });
        await callCustom(context, config, (own) => revoke({ certificate: certsToPem([leaf]), reason }, own));
      }),
  };
}

export function open(config: CustomConfig, context: DriverContext): DnsProvider {
  const provider = (): DriverContext['customDnsProviders'][string] =>
    findCustom(context.customDnsProviders, config.name, 'a DNS provider');
  return {
    add: (txt) => callCustom(context, config, (own) => provider().add(txt, own)),
    remove: (txt) => callCustom(context, config, (own) => provider().remove(txt, own)),
  };
}
