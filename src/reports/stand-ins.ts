/** In a forecast or a rehearsal, these take the place of every issuer that is a server, so that nobody is contacted. */
import type { AcmeConfig } from '../api/acme.ts';
import { day, hour, roughly } from '../api/time.ts';
import { validityOf } from '../core/certificate/schedule.ts';
import type { ProviderAccess } from '../issuance/key-providers.ts';
import { builtInDrivers, type Drivers } from '../issuers/drivers.ts';
import type { LocalDriver } from '../issuers/issuer.ts';
import { inMemory } from '../keys/memory.ts';
import type { OperatorOptions } from '../operator.ts';
import { publicKeyObject, standInFor } from '../pki/chain.ts';
import { generateKey, PrivateKey } from '../pki/private-key.ts';
import { signCert } from '../pki/sign.ts';
import { attributes, encodeSubject } from '../pki/subject.ts';
import type { KeyAddress, ProviderConnection } from '../providers/provider.ts';

export const standInOrigin = 'forecast';

/** Let's Encrypt's. Nothing, where the Certificate's own duration is asked for. */
const acmeLifetime = ({ enableDurationFeature, profile = '' }: AcmeConfig): number | undefined =>
  enableDurationFeature ? undefined : ({ shortlived: 160 * hour, tlsserver: 45 * day }[profile] ?? 90 * day);

export function assumedOf(type: string, acme: AcmeConfig | undefined): string {
  if (type === 'offline')
    return 'each request is answered on time, with the duration that is asked for, by a CA that never ends';
  const lifetime = acme && acmeLifetime(acme);
  return `its ${type} server always answers, grants ${lifetime ? roughly(lifetime) : 'the duration that is asked for'}, and has a CA that never ends`;
}

export async function standIns(now: () => number): Promise<Drivers> {
  const key = inMemory(await generateKey({ algorithm: 'ECDSA', size: 256 }));
  const subject = encodeSubject([[{ oid: attributes.CN, value: 'A stand-in' }]]);
  const template = { subject, publicKey: key.publicKey, isCA: true, names: [], keyUsages: [], extendedUsages: [] };
  const cert = await signCert({ ...template, notBefore: 0, notAfter: Date.UTC(9999, 0) }, { key });
  const standIn = <Config>(lifetimeOf?: (config: Config) => number | undefined): LocalDriver<Config> => ({
    secrets: () => [],
    open: (config) => ({
      signer: {
        origin: standInOrigin,
        async sign({ template: asked, duration }) {
          const validity = validityOf(lifetimeOf?.(config) ?? duration, now());
          return { issued: await signCert({ ...asked, ...validity }, { key, cert }) };
        },
      },
    }),
  });
  return {
    ...builtInDrivers,
    acme: standIn(acmeLifetime),
    vault: standIn(),
    cfssl: standIn(),
    custom: standIn(),
    offline: standIn(),
  };
}

/** Nothing depends on a leaf's key being new, and RSA keys would be nearly all of the work. */
export function thriftyKeys(): NonNullable<OperatorOptions['makeKey']> {
  const made = new Map<string, Promise<PrivateKey>>();
  return (type, { isCA, external }) => {
    // An order tells by its key whether it is for the next certificate.
    if (external) return generateKey(type);
    const id = `${type.algorithm} ${type.size}`;
    const key = (!isCA && made.get(id)) || generateKey(type);
    if (!isCA) made.set(id, key);
    return key;
  };
}

/** Makes its keys here. For one that exists in a real provider, another signs, and passes for it. */
export function standInProvider(): ProviderAccess {
  const keys = new Map<string, Promise<PrivateKey>>();
  const keyOf = ({ name, type }: KeyAddress): Promise<PrivateKey> => {
    const key = keys.get(name) ?? generateKey(type);
    keys.set(name, key);
    return key;
  };
  const connection: ProviderConnection = {
    ask: async () => 'A stand-in has the keys.',
    create: async (address) => ({ publicKey: (await keyOf(address)).publicKey.der }),
    async sign(address, data, scheme) {
      const key = await keyOf(address);
      if (address.publicKey && !address.publicKey.der.equals(key.publicKey.der))
        standInFor(address.publicKey, publicKeyObject(key));
      return inMemory(key).sign(data, scheme);
    },
  };
  return { connect: async () => connection, askEvery: Infinity };
}
