/** Key providers that a program brings when it embeds the operator. */
import { createPublicKey } from 'node:crypto';
import { hour } from '../api/time.ts';
import type { CustomContext } from '../issuers/custom-types.ts';
import { callCustom, findCustom, type CustomConfig } from '../issuers/custom.ts';
import { Fault } from '../issuers/fault.ts';
import { readPem } from '../pki/pem.ts';
import { messageOf } from '../runtime/log.ts';
import { keyFault, throttled, type Connect } from './provider.ts';

/** Their code says how long it wants to be left alone, and nothing of whether a fault is about one key. */
function faultIn(error: unknown, name: string, now: number, code?: string): Fault {
  if (error instanceof Fault) return error;
  const { retryAfter } = (error ?? {}) as { retryAfter?: unknown };
  const message = `${name}: ${messageOf(error)}`;
  return typeof retryAfter === 'number' && retryAfter >= 0
    ? new Fault('RateLimited', message, { code: throttled, retryAt: now + Math.min(retryAfter, hour) })
    : new Fault('ServerUnreachable', message, { code });
}

export const connect: Connect<CustomConfig> = async (config, context) => {
  const provider = findCustom(context.customKeyProviders, config.name, 'a key provider');
  const call = <Result>(work: (own: CustomContext) => Promise<Result>, code?: string): Promise<Result> =>
    callCustom(context, config, async (own) => {
      try {
        return await work(own);
      } catch (error) {
        throw faultIn(error, config.name, context.now(), code);
      }
    });
  const exists = provider.exists?.bind(provider);
  return {
    async ask() {
      await call(async (own) => provider.check?.(own));
      return `${config.name} has the keys.`;
    },
    async create({ name, type }) {
      const pem = await call((own) => provider.create({ name, ...type }, own));
      // Node would take the public half out of a private key, which must not be here at all.
      const [block] = readPem(String(pem));
      if (block?.label !== 'PUBLIC KEY')
        throw new Fault('BadReply', `${config.name} returned something else than a public key as PEM.`);
      return { publicKey: createPublicKey(pem).export({ type: 'spki', format: 'der' }) };
    },
    sign: ({ name }, data, { hash }) => call((own) => provider.sign({ name, data, hash }, own), keyFault),
    exists: exists && (({ name }) => call((own) => exists({ name }, own))),
  };
};
