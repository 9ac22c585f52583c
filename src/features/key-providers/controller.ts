/** Asks each KeyProvider whether it and its keys can be used, and says so in its status, which all others go by. */
import { warning } from '../../api/reasons.ts';
import { minute } from '../../api/time.ts';
import { report } from '../../cluster/status.ts';
import { providerRefOf } from '../../core/references.ts';
import { readDesired } from '../../core/request/desired.ts';
import { ledgerPlace, type LedgerEntry, type Use } from '../../core/secret/key-ledger.ts';
import type { ConditionState } from '../../core/status/conditions.ts';
import { credentialsOf, providerRef } from '../../issuance/key-providers.ts';
import { ProviderLink } from '../../issuance/provider-link.ts';
import { backoffStatus } from '../../issuance/server-backoff.ts';
import { Fault } from '../../issuers/fault.ts';
import { describeKey } from '../../pki/public-key.ts';
import { declarationChanged } from '../../runtime/cache.ts';
import type { Lane, Next } from '../../runtime/reconcile.ts';
import { refId, type ApiObject, type ObjectRef } from '../../runtime/refs.ts';
import { failedWith, keyOf, refOf } from '../../runtime/store.ts';
import { primary, watch, type Context, type Feature, type Watch } from '../feature.ts';
import { providerOutcome, unneededIn, type ProviderView } from './outcome.ts';

/** How many keys that are no longer needed are looked for at a time. */
const mostSought = 10;

export class KeyProviderController implements Feature {
  readonly watches: Watch[];
  /** By the key of a provider: those of the Secrets that referred to it, and how far the look for keys that are gone has come. */
  readonly #seen = new Map<string, { secrets: Set<string>; sought: number }>();

  constructor(private readonly context: Context) {
    const { cluster, providers } = context;
    const beside = providers.objects.index(({ metadata }) => [metadata.namespace ?? '']);
    const concerns = (secretKey: string, provider: ApiObject): boolean => {
      const id = keyOf(provider.metadata);
      return (
        providers.ledgers.referring(id).has(secretKey) ||
        this.#seen.get(id)?.secrets.has(secretKey) === true ||
        cluster.signingWith(secretKey).length > 0 ||
        [keyOf(ledgerPlace(provider.metadata)), ...credentialsOf(provider)].includes(secretKey)
      );
    };
    const about = (secretKey: string): ApiObject[] =>
      providers.any ? beside(refOf(secretKey).namespace ?? '').filter((provider) => concerns(secretKey, provider)) : [];
    this.watches = [
      primary(providers.objects),
      watch(providers.news, 'due', (ref) => [ref]),
      watch(cluster.secrets, 'due', ({ key, source }) => source !== 'first-list' && about(key)),
      watch(cluster.claims, 'due', about),
      watch(cluster.certificates, 'due', (update) => {
        const wanted = update.before && providerRefOf(update.before);
        return !!wanted && declarationChanged(update) && [providerRef(wanted)];
      }),
    ];
  }

  lane(ref: ObjectRef): Lane {
    return { name: `asking ${refId(ref)}`, workers: 1 };
  }

  async reconcile(ref: ObjectRef): Promise<Next> {
    const { providers } = this.context;
    const found = await providers.objects.read(ref);
    if (!found) {
      this.#seen.delete(keyOf(ref));
      return { idle: 'deleted' };
    }
    const link = await providers.link(found);
    const uses = await providers.ledgers.uses(ref);
    const secrets = new Set(uses.map(({ secretName: name }) => keyOf({ ...ref, name })));
    this.#seen.set(keyOf(ref), { secrets, sought: this.#seen.get(keyOf(ref))?.sought ?? 0 });
    const usable = link instanceof ProviderLink ? link : undefined;
    const keys = uses.map(({ key }) => key);
    const asks = usable?.isDue(keys) === true;
    if (asks) await usable.ask(keys);
    // If it lacks a key that is in use, the spec may name the wrong service, where every key would seem gone.
    const isSound = usable && !usable.blocker && !keys.some((key) => usable.faultOf(key));
    const kept = await this.#keepLedger(ref, isSound ? usable : undefined, asks);

    // That took a while. A change meanwhile has queued it again.
    const provider = await providers.objects.read(ref);
    if (!provider || ((await providers.link(provider)) !== link && usable)) return { idle: 'needs-a-change' };
    const blocker = link instanceof ProviderLink ? link.blocker : link;
    const wakeAt = Math.min(usable?.askAt ?? Infinity, kept.againAt ?? Infinity);
    const next: Next = wakeAt < Infinity ? { wakeAt } : { idle: 'needs-a-change' };
    // It was too busy to answer.
    if (!blocker && usable?.answer === undefined) return next;
    const ready: ConditionState = blocker
      ? { ...blocker, holds: false }
      : { holds: true, reason: 'CanSign', message: usable?.answer ?? '' };
    const tried = (kept.uses ?? uses).map((use) => ({ ...use, fault: usable?.faultOf(use.key) }));
    const { conditions, fields } = providerOutcome({ ready, ...kept, uses: tried });
    const failure = usable && backoffStatus(usable, usable.inputs);
    return report(this.context, providers.objects, provider, { conditions, fields: { ...fields, ...failure }, next });
  }

  /**
   * Closes the entries that nothing waits for. With a link, it also drops those of keys that were never made and, when it
   * `asks`, of keys that were destroyed.
   */
  async #keepLedger(
    ref: ObjectRef,
    link: ProviderLink | undefined,
    asks: boolean,
  ): Promise<Pick<ProviderView, 'entries' | 'unrecorded'> & { uses?: Use[]; againAt?: number }> {
    const { providers, cluster, clock } = this.context;
    const isAwaited = ({ secretName: name, type }: LedgerEntry): boolean =>
      cluster.writing(keyOf({ ...ref, name })).some((certificate) => {
        const desired = readDesired(certificate).value;
        return !desired || (desired.provider === ref.name && describeKey(desired.key) === type);
      });
    const closed = (entry: LedgerEntry): LedgerEntry =>
      entry.state === 'made' && !isAwaited(entry) ? { ...entry, state: 'spent' } : entry;
    try {
      let doubtful: LedgerEntry[] = [];
      const ledger = await providers.ledgers.change(ref, (all, uses) => {
        const abandoned = all.filter((entry) => entry.state === 'noted' && !isAwaited(entry));
        doubtful = [...abandoned, ...(asks ? unneededIn(all, uses) : [])];
        return all.map(closed);
      });
      if (!link || doubtful.length === 0) return ledger;
      const gone = await this.#seek(ref, link, doubtful);
      const settled = (entry: LedgerEntry, uses: Use[]): LedgerEntry[] => {
        if (
          !gone.has(entry.name) ||
          uses.some(({ key }) => key.name === entry.name) ||
          (entry.state !== 'spent' && isAwaited(entry))
        )
          return [entry];
        return gone.get(entry.name) ? [] : [{ ...entry, state: 'spent' }];
      };
      const isOpen = doubtful.some(({ name, state }) => state === 'noted' && !gone.has(name));
      return {
        ...(await providers.ledgers.change(ref, (all, uses) => all.flatMap((entry) => settled(entry, uses)))),
        againAt: isOpen ? clock.now() + minute : undefined,
      };
    } catch (error) {
      if (failedWith(error, 'NamespaceTerminating')) return { entries: [] };
      if (!(error instanceof Fault)) throw error;
      return { entries: [], unrecorded: warning(error.reason, error.message), againAt: clock.now() + minute };
    }
  }

  /** For the next few of these, by name: whether the key is gone, if the service says. */
  async #seek(ref: ObjectRef, link: ProviderLink, entries: LedgerEntry[]): Promise<Map<string, boolean>> {
    const seen = this.#seen.get(keyOf(ref)) ?? { sought: 0 };
    const from = seen.sought < entries.length ? seen.sought : 0;
    seen.sought = from + mostSought;
    const gone = new Map<string, boolean>();
    for (const entry of entries.slice(from, seen.sought)) {
      const answer = await link.isGone(entry);
      if (answer !== undefined) gone.set(entry.name, answer);
    }
    return gone;
  }
}
