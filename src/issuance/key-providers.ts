/**
 * The one way to a key that lives in a provider. Whether one can be used is read from its status, so that never waits, and
 * is the same after a restart. Every failure is thrown as a Fault with the reason `ProviderFailed`.
 */
import { randomBytes } from 'node:crypto';
import { keyProviderSpec, type KeyProviderSpec, type KeyProviderStatus } from '../api/key-provider.ts';
import { kinds } from '../api/kinds.ts';
import { check, describeProblems } from '../api/problems.ts';
import { warning, type Diagnostic } from '../api/reasons.ts';
import { second } from '../api/time.ts';
import { providerSpecOf } from '../core/references.ts';
import { onlyHashOf } from '../core/request/provider-limits.ts';
import { shortHash } from '../core/request/summary.ts';
import type { LedgerEntry } from '../core/secret/key-ledger.ts';
import { belongsTo, isRemote, keyName, type HeldKey, type RemoteKey } from '../core/secret/key-ref.ts';
import { conditionOf } from '../core/status/conditions.ts';
import { secretsIn } from '../issuers/drivers.ts';
import { Fault } from '../issuers/fault.ts';
import { inMemory } from '../keys/memory.ts';
import { describeKey, type KeyType } from '../pki/public-key.ts';
import type { SigningKey } from '../pki/signature.ts';
import { connectProvider } from '../providers/connect.ts';
import { throttled, type Connect } from '../providers/provider.ts';
import { Collection } from '../runtime/collection.ts';
import type { Lane } from '../runtime/reconcile.ts';
import { objectRef, refTo, type ApiObject, type ObjectRef } from '../runtime/refs.ts';
import { Signal } from '../runtime/signal.ts';
import { keyOf, type Ref } from '../runtime/store.ts';
import { guardFor, type RemoteContext } from './driver-context.ts';
import { KeyLedgers } from './key-ledgers.ts';
import { ProviderLink, keyIdIn } from './provider-link.ts';
import { askEvery, storedBackoff } from './server-backoff.ts';

/** A forecast has a stand-in, which is never asked again. */
export interface ProviderAccess {
  connect: Connect<KeyProviderSpec>;
  askEvery: number;
}

export const providerRef = (provider: Ref): ObjectRef => objectRef(kinds.KeyProvider, provider);

/** When to come back, if all that an error says is that its provider is busy. */
export const pauseIn = (error: unknown): number | undefined =>
  error instanceof Fault && error.outlook.code === throttled ? error.outlook.retryAt : undefined;

const statusOf = (provider: ApiObject | undefined): KeyProviderStatus => provider?.status ?? {};

function whyDown(provider: ApiObject | undefined): string | undefined {
  const ready = provider && conditionOf(provider, 'Ready');
  return ready?.status === 'False' ? ready.message : undefined;
}

/** All of a KeyProvider that those who use it go by. */
const outlookOf = (provider: ApiObject | undefined): string =>
  shortHash([
    provider?.metadata.uid,
    provider?.metadata.generation,
    whyDown(provider),
    statusOf(provider).keys?.filter(({ fault }) => fault) ?? [],
  ]);

export class KeyProviders {
  readonly objects: Collection;
  readonly ledgers: KeyLedgers;
  /** These tell of a provider at which its users should look again, and of one that should look at itself. */
  readonly changed = new Signal<ObjectRef>();
  readonly news = new Signal<ObjectRef>();
  readonly #links = new Map<string, { link: ProviderLink; from: unknown[] }>();

  constructor(
    private readonly context: RemoteContext,
    private readonly access: ProviderAccess = { connect: connectProvider, askEvery },
  ) {
    // After an upgrade, its CRD or the right to it may still be missing.
    this.objects = context.cluster.declare([kinds.KeyProvider], true);
    this.ledgers = new KeyLedgers(context.cluster);
    this.objects.onUpdate(({ ref, key, before, after }) => {
      if (!after) this.#links.delete(key);
      if (outlookOf(before) !== outlookOf(after)) this.changed.emit(ref);
    });
  }

  /** Whether there is any, so that those who have none pay nothing. */
  get any(): boolean {
    return this.objects.caches.some((cache) => cache.size > 0);
  }

  get(provider: Ref): ApiObject | undefined {
    return this.objects.get(providerRef(provider));
  }

  /** A provider may hang, so all the work that needs it has workers of its own. */
  lane(provider: Ref): Lane {
    return { name: `key provider ${keyOf(provider)}`, workers: 32, together: 16, spare: 1 };
  }

  inputsOf(providers: Ref[]): string {
    return shortHash(providers.map((provider) => outlookOf(this.get(provider))));
  }

  /** Why no key can be made there. */
  troubleAt(provider: Ref): Diagnostic | undefined {
    const [object, name] = [this.get(provider), `KeyProvider ${keyOf(provider)}`];
    const refusal = this.objects.caches[0]?.refusal;
    const missing = refusal ? `${name} cannot be read: ${refusal}` : `${name} does not exist. Create it.`;
    const down = whyDown(object);
    if (object && down === undefined) return undefined;
    return warning('ProviderNotReady', object ? `${name} is not ready: ${down ?? ''}` : missing);
  }

  /** `cure` is for a key that is gone. An outage is no time to suggest it. */
  troubleOf(key: HeldKey | undefined, cure?: string): Diagnostic | undefined {
    if (!isRemote(key)) return undefined;
    const { fault } =
      statusOf(this.get(key.provider)).keys?.find(
        (one) => one.fault && one.name === key.name && one.id === key.id && one.keyId === keyIdIn(key),
      ) ?? {};
    const unusable =
      fault &&
      `KeyProvider ${keyOf(key.provider)} cannot sign with the key ${key.name}: ${fault}${cure ? ` If that key is gone for good, ${cure}.` : ''}`;
    return this.troubleAt(key.provider) ?? (unusable ? warning('ProviderNotReady', unusable) : undefined);
  }

  onlyHashOf(key: HeldKey): string | undefined {
    return isRemote(key) ? onlyHashOf(providerSpecOf(this.get(key.provider)), key.type) : undefined;
  }

  pauseOf(provider: Ref | undefined): number | undefined {
    return provider && this.#links.get(keyOf(provider))?.link.pause;
  }

  /** Whether work waits for a provider that is only busy, or has done so a moment ago. */
  get busy(): boolean {
    const now = this.context.clock.now();
    return [...this.#links.values()].some(
      ({ link }) => !link.blocker && Math.abs(now - link.pausedUntil) < (link.pause ? Infinity : second),
    );
  }

  signingKey(key: HeldKey): SigningKey {
    if (!isRemote(key)) return inMemory(key);
    return {
      publicKey: { der: key.publicKey.der, type: key.type },
      sign: (data, scheme) =>
        this.#use(key.provider, 'sign', this.troubleOf(key), (link) => {
          if (!belongsTo(key.name, key.provider.namespace))
            throw new Fault('RequestRefused', `The key ${key.name} is not of this namespace.`);
          return link.sign(key, data, scheme);
        }),
    };
  }

  /** Throws unless the key can sign now. */
  prove(key: RemoteKey): Promise<void> {
    return this.#use(key.provider, 'sign', this.troubleOf(key), (link) => link.prove(key));
  }

  /** Until a Secret has held it, it is the same key each time. `isOld` knows those that must not come back. */
  make(provider: Ref, secretName: string, type: KeyType, isOld: (key: RemoteKey) => boolean): Promise<RemoteKey> {
    const wanted = { secretName, type: describeKey(type) };
    const isOpen = (entry: LedgerEntry): boolean =>
      entry.state !== 'spent' && entry.secretName === secretName && entry.type === wanted.type;
    return this.#use(provider, 'make a key', this.troubleAt(provider), async (link) => {
      for (;;) {
        const fresh = keyName(provider.namespace, randomBytes(8).toString('hex'));
        const { entries: noted } = await this.ledgers.change(provider, (entries) =>
          entries.some(isOpen) ? entries : [...entries, { name: fresh, ...wanted, state: 'noted' }],
        );
        const name = noted.find(isOpen)?.name ?? fresh;
        const key = await link.create(provider, name, type, name !== fresh);
        const state = isOld(key) ? 'spent' : 'made';
        if (state === 'spent' && name === fresh)
          throw new Fault('BadReply', 'It returned a key that has been used before.');
        await this.ledgers.change(provider, (entries) =>
          entries.map((entry) =>
            entry.name === name && entry.state !== 'spent' ? { ...entry, id: key.id, state } : entry,
          ),
        );
        if (state === 'made') return key;
      }
    });
  }

  /** It reads the credentials, and does not contact the service. Gives what is wrong with the spec, if anything is. */
  async link(provider: ApiObject): Promise<ProviderLink | Diagnostic> {
    const { cluster, clock } = this.context;
    const { namespace, uid } = provider.metadata;
    const [id, ref] = [keyOf(provider.metadata), refTo(provider)];
    const secrets = await Promise.all(credentialsOf(provider).map((key) => cluster.secrets.readWhole(key)));
    const [known, from] = [this.#links.get(id), [provider, ...secrets]];
    if (known?.from.every((one, index) => one === from[index])) return known.link;
    const { value: spec, problems } = check(keyProviderSpec, provider.spec, ['spec']);
    if (!spec) return warning('InvalidSpec', describeProblems(problems));
    const inputs = shortHash([uid, spec, secrets.map((secret) => Object.entries(secret?.data ?? {}).sort())]);
    const guard = guardFor(this.context, provider, secrets);
    const privileged = namespace === cluster.scope.clusterResourceNamespace;
    const parts = {
      ...{ inputs, guard, askEvery: this.access.askEvery },
      connect: () => this.access.connect(spec, { ...guard.context, privileged }),
      changed: () => this.news.emit(ref),
    };
    const link =
      known?.link.inputs === inputs
        ? known.link
        : Object.assign(new ProviderLink(parts), storedBackoff(provider, inputs, clock.now()));
    this.#links.set(id, { link, from });
    return link;
  }

  /** While it is known to be down, no worker waits for it. */
  async #use<Result>(
    provider: Ref,
    what: string,
    trouble: Diagnostic | undefined,
    work: (link: ProviderLink) => Promise<Result>,
  ): Promise<Result> {
    const object = this.get(provider);
    if (trouble ?? !object) throw new Fault('ProviderFailed', trouble?.message ?? '');
    try {
      const link = await this.link(object);
      if (!(link instanceof ProviderLink)) throw new Fault(link.reason, link.message);
      return await work(link);
    } catch (error) {
      if (!(error instanceof Fault)) throw error;
      const { retryAt, code } = error.outlook;
      throw new Fault('ProviderFailed', `KeyProvider ${keyOf(provider)} could not ${what}: ${error.message}`, {
        retryAt,
        code,
      });
    }
  }
}

/** The keys of the Secrets that its spec names. */
export const credentialsOf = ({ metadata: { namespace }, spec }: ApiObject): string[] =>
  [...new Set(secretsIn(spec))].map((name) => keyOf({ namespace, name }));
