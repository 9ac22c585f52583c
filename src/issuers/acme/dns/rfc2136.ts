import { randomInt } from 'node:crypto';
import packet from 'dns-packet';
import type { Dns01 } from '../../../api/acme.ts';
import { cureFor } from '../../credentials.ts';
import { Fault } from '../../fault.ts';
import type { DnsProvider, ProviderContext } from './provider.ts';
import type { TxtValue } from './resolver.ts';
import { exchange } from './transport.ts';
import { signatureFault, signMessage, type TsigKey } from './tsig.ts';

type Config = NonNullable<Dns01['rfc2136']>;

const field = 'rfc2136.tsigSecretSecretRef';
const updateOpcode = 5 << 11;
const classNone = 254;

async function keyOf(config: Config, context: ProviderContext): Promise<TsigKey | undefined> {
  const { tsigKeyName: name, tsigSecretSecretRef: ref, tsigAlgorithm = 'HMACMD5' } = config;
  if (!name || !ref) return undefined;
  const secret = await context.credential(field, ref);
  if (!/^[A-Za-z0-9+/]{2,}=*$/.test(secret))
    throw new Fault('CredentialMissing', `What ${field} names is not base64. Store it as the name server has it.`);
  return { name, hash: tsigAlgorithm.toLowerCase().replace(/^hmac-?/, ''), secret: Buffer.from(secret, 'base64') };
}

function updateOf(zone: string, { name, value }: TxtValue, adding: boolean): Buffer {
  const message = packet.encode({
    id: randomInt(2 ** 16),
    flags: updateOpcode,
    questions: [{ name: zone, type: 'SOA' }],
    authorities: [{ name, type: 'TXT', ttl: adding ? 60 : 0, data: value }],
  });
  // The class NONE deletes this one value, and dns-packet cannot write it. After it come the TTL, two lengths and the text.
  if (!adding) message.writeUInt16BE(classNone, message.length - value.length - 1 - 2 - 4 - 2);
  return message;
}

export function open(config: Config, context: ProviderContext): DnsProvider {
  const { nameserver, protocol } = config;
  const change = async (txt: TxtValue, adding: boolean): Promise<void> => {
    const key = await keyOf(config, context);
    // The server that takes updates knows its zones best, but it may answer no queries.
    const zone = await context.resolver.zoneOf(txt.name, [nameserver]).catch(async (error: unknown) => {
      return context.resolver.zoneOf(txt.name).catch(() => Promise.reject(error as Error));
    });
    const update = updateOf(zone, txt, adding);
    const signed = key && signMessage(update, key, context.now());
    const { rcode, bytes } = await exchange(context, nameserver, signed?.message ?? update, protocol === 'TCP');
    const unsound = key && signed && signatureFault(bytes, key, signed.mac);
    if (rcode === 'NOERROR' && !unsound) return;
    const why =
      unsound ?? `check that ${key ? `the key ${key.name}` : 'an unsigned update'} may change TXT records there`;
    const message = `The name server ${nameserver} answered ${rcode} to an update of the zone ${zone} (${why}).`;
    if (!unsound) throw new Fault('ServerRefused', message);
    const cure = unsound.includes('BADSIG') ? ` ${cureFor(field, key.secret.toString('base64'))}` : '';
    throw new Fault('CredentialRefused', message + cure);
  };
  return { add: (txt) => change(txt, true), remove: (txt) => change(txt, false) };
}
