/** Stores which keys were made in each provider, and finds the Secrets that refer to them. */
import { keyLedgerType } from '../api/annotations.ts';
import { Cluster } from '../cluster/cluster.ts';
import { remoteKeysIn } from '../core/secret/current.ts';
import {
  ledgerPlace,
  readLedger,
  renderLedger,
  withUses,
  type LedgerEntry,
  type Use,
} from '../core/secret/key-ledger.ts';
import { Fault } from '../issuers/fault.ts';
import { messageOf } from '../runtime/log.ts';
import { diff } from '../runtime/merge-patch.ts';
import { failedWith, keyOf, refOf, type Ref } from '../runtime/store.ts';

/** Both as of one moment, or a key that has just reached its Secret would seem unneeded. */
export interface Ledger {
  entries: LedgerEntry[];
  uses: Use[];
}

export class KeyLedgers {
  /** The keys of our Secrets that refer to a key in a provider, by the key of that KeyProvider. */
  readonly referring: (providerKey: string) => ReadonlySet<string>;
  /** The last change that was asked for, since the CAs of a provider share its one Secret. */
  readonly #turns = new Map<string, Promise<unknown>>();

  constructor(private readonly cluster: Cluster) {
    this.referring = cluster.secrets.index((secret) => remoteKeysIn(secret).map(({ provider }) => keyOf(provider)));
  }

  /** A Secret that has lost our label, or never had it, is not cached, so those that may be of a CA are read. */
  async uses(provider: Ref): Promise<Use[]> {
    const { cluster } = this;
    const { namespace } = provider;
    const noted = readLedger(await cluster.secrets.read(keyOf(ledgerPlace(provider))));
    const places = new Set([
      ...noted.map(({ secretName: name }) => keyOf({ namespace, name })),
      ...cluster.issuers.values().flatMap((issuer) => cluster.caSecretOf(issuer) ?? []),
      ...this.referring(keyOf(provider)),
    ]);
    const here = [...places].filter((place) => refOf(place).namespace === namespace).sort();
    const secrets = await Promise.all(here.map((place) => cluster.secrets.read(place)));
    return secrets.flatMap((secret) =>
      remoteKeysIn(secret)
        .filter((key) => key.provider.name === provider.name)
        .map((key) => ({ key, secretName: secret?.metadata.name ?? '' })),
    );
  }

  /** Gives what is there afterwards. It writes only if they differ. */
  change(provider: Ref, change: (entries: LedgerEntry[], uses: Use[]) => LedgerEntry[]): Promise<Ledger> {
    const id = keyOf(provider);
    const turn = Promise.allSettled([this.#turns.get(id)]).then(() => this.#change(provider, change));
    this.#turns.set(id, turn);
    return turn.finally(() => this.#turns.get(id) === turn && this.#turns.delete(id));
  }

  async #change(provider: Ref, change: Parameters<KeyLedgers['change']>[1]): Promise<Ledger> {
    const { secrets, writer } = this.cluster;
    const place = ledgerPlace(provider);
    const [uses, secret] = [await this.uses(provider), await secrets.read(keyOf(place))];
    if (secret && secret.type !== keyLedgerType)
      throw new Fault(
        'WriteFailed',
        `Secret ${place.name} is in the place where its keys are noted. Rename that Secret, or the KeyProvider.`,
      );
    const entries = change(withUses(readLedger(secret), uses), uses);
    const after = renderLedger(provider, secret, entries);
    if (secret ? diff(secret, after) : entries.length > 0)
      await writer.write(secret, after).catch((error: unknown) => {
        if (!failedWith(error, 'Refused')) throw error;
        throw new Fault('WriteFailed', `Cannot note its keys in Secret ${place.name}: ${messageOf(error)}`);
      });
    return { entries, uses };
  }
}
