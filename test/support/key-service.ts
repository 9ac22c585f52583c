/** A key service in this process, as a custom key provider, with all that can go wrong with one. */
import { generateKeyPairSync, sign } from 'node:crypto';
import { object } from './manifests.ts';

const pairOf = ({ algorithm, size }) =>
  ({
    RSA: () => generateKeyPairSync('rsa', { modulusLength: size }),
    ECDSA: () => generateKeyPairSync('ec', { namedCurve: `P-${size}` }),
    Ed25519: () => generateKeyPairSync('ed25519'),
  })[algorithm]();

export class KeyService {
  keys = new Map();
  /** As [what, the name of the key], without the signatures that only try a key. */
  calls = [];
  /** Is told of each call before it is answered, and after. It may throw, wait, or give another answer. */
  before = undefined;
  after = undefined;

  async #answer(what, name, work) {
    await this.before?.(what, name);
    const answer = work();
    this.calls.push([what, name]);
    return (await this.after?.(what, answer)) ?? answer;
  }

  count = (what) => this.calls.filter(([one]) => one === what).length;

  check = () => this.#answer('check', undefined, () => undefined);
  exists = ({ name }) => this.#answer('exists', name, () => this.keys.has(name));

  create = ({ name, ...type }) =>
    this.#answer('create', name, () => {
      if (!this.keys.has(name)) this.keys.set(name, pairOf(type));
      return this.keys.get(name).publicKey.export({ type: 'spki', format: 'pem' });
    });

  sign = ({ name, data, hash }) =>
    this.#answer(data[0] === 0x30 ? 'sign' : 'probe', name, () => {
      if (!this.keys.has(name)) throw new Error('There is no such key.');
      return sign(hash, data, this.keys.get(name).privateKey);
    });

  stop() {
    this.before = () => Promise.reject(new Error('It is down.'));
  }

  start() {
    this.before = this.after = undefined;
  }
}

export const busy = (retryAfter = 0) => Object.assign(new Error('Too many requests.'), { retryAfter });

/** Its service has its name, unless another is given. */
export const keyProvider = (key, name = key.split('/').at(-1)) =>
  object('KeyProvider', key, { spec: { custom: { name } } });
export const keyIn = (name, more = {}) => ({ privateKey: { providerRef: { name }, ...more } });
