/** Never two writers: cert-manager's objects are left alone while it holds a Lease, and for a while after. */
import { iso, minute, second } from '../../api/time.ts';
import { Cache, type Update } from '../../runtime/cache.ts';
import type { Cancel, Clock } from '../../runtime/clock.ts';
import { leaseKind } from '../../runtime/leader.ts';
import { Signal } from '../../runtime/signal.ts';
import { fieldManager, refOf, type Metadata, type Resource } from '../../runtime/store.ts';
import type { WatchContext } from '../../runtime/watcher.ts';

export interface StandbySettings {
  leaseNamespace: string;
  /** It may only be restarting. */
  grace: number;
  /** Its Leases count in every other namespace too. */
  anywhere: boolean;
}

export const defaultStandby: StandbySettings = { leaseNamespace: 'kube-system', grace: 2 * minute, anywhere: true };

const onlyHere = '--cert-manager-leases-anywhere=false';
const theirLeases = ['cert-manager-controller', 'cert-manager-cainjector-leader-election'];

/** Whoever may write a Lease somewhere must not hold us up for good with one write. */
const longestElsewhere = 10 * minute;

interface LeaseSpec {
  holderIdentity?: string;
  renewTime?: string;
  leaseDurationSeconds?: number;
}

/** Tells when we begin or cease to serve their objects. */
export class Standby extends Signal {
  /** Why we do not serve their objects at present. */
  reason: string | undefined = 'The Leases of cert-manager have not been read yet.';
  readonly #leases: Cache<Resource>;
  readonly #elsewhere: Cache<Resource>[];
  /** Who has written to its objects. */
  readonly #writers = { theirs: false, ours: false };
  /** When each Lease that we have seen was or will be without a holder. */
  readonly #freeAt = new Map<string, number>();

  #cancel: Cancel | undefined;
  #started = false;

  constructor(
    private readonly context: WatchContext,
    private readonly wall: Clock,
    private readonly settings: StandbySettings & { namespace?: string },
  ) {
    super();
    const keep = ({ metadata, spec }: Resource): Resource | undefined =>
      theirLeases.includes(metadata.name) ? { metadata, spec } : undefined;
    this.#leases = new Cache(context, leaseKind, { namespace: settings.leaseNamespace }, keep);
    // By name, since every node has a Lease that it keeps renewing.
    this.#elsewhere = (settings.anywhere && !settings.namespace ? theirLeases : []).map(
      (name) =>
        new Cache(context, leaseKind, { name }, (lease) =>
          lease.metadata.namespace === settings.leaseNamespace ? undefined : keep(lease),
        ),
    );
    this.#leases.onUpdate((update) => this.#see(update, Infinity));
    for (const cache of this.#elsewhere) cache.onUpdate((update) => this.#see(update, longestElsewhere));
    for (const cache of [this.#leases, ...this.#elsewhere]) cache.listed.onUpdate(() => this.#started && this.#judge());
  }

  #see({ key, before, after }: Update<Resource>, longest: number): void {
    const now = this.wall.now();
    const { holderIdentity, renewTime = '', leaseDurationSeconds = 60 } = (after?.spec ?? {}) as LeaseSpec;
    // A renewal that we saw happen counts from now, whatever its clock says.
    const renewed = before && (before.spec as LeaseSpec | undefined)?.renewTime !== renewTime;
    const written = Date.parse(renewTime);
    const last = renewed || Number.isNaN(written) ? now : Math.min(written, now);
    const known = after && !before ? undefined : this.#freeAt.get(key);
    this.#freeAt.set(
      key,
      holderIdentity ? last + Math.min(leaseDurationSeconds * second, longest) : Math.min(last, known ?? last),
    );
    if (this.#started) this.#judge();
  }

  /** Of one of its objects. Where its Lease cannot be looked for, this is all that shows that it has run. */
  noteWriters({ managedFields = [] }: Metadata): void {
    const writers = this.#writers;
    if (writers.ours) return;
    const theirs = writers.theirs || managedFields.some(({ manager }) => manager?.startsWith('cert-manager-'));
    writers.ours = managedFields.some(({ manager }) => manager === fieldManager);
    const changed = writers.ours || theirs !== writers.theirs;
    writers.theirs = theirs;
    if (changed && this.#started) this.#judge();
  }

  async start(signal: AbortSignal): Promise<void> {
    await Promise.all([this.#leases, ...this.#elsewhere].map((cache) => cache.start(signal, { optional: true })));
    this.#started = true;
    signal.addEventListener('abort', () => this.#cancel?.());
    if (!signal.aborted) this.#judge();
  }

  #judge(): void {
    const { wall, settings } = this;
    const now = wall.now();
    const [lease = '', freeAt = -Infinity] = [...this.#freeAt].sort(([, a], [, b]) => b - a)[0] ?? [];
    const until = freeAt + settings.grace > now ? freeAt + settings.grace : now + 10 * second;
    const reason = this.#why(now, freeAt, lease);
    this.#cancel?.();
    const next = now < freeAt ? freeAt : until;
    this.#cancel = reason ? wall.at(next, () => this.#judge()) : undefined;
    if (reason === this.reason) return;
    const changed = !reason !== !this.reason;
    this.reason = reason;
    if (reason) this.context.log.warn(`Standing by, and writing nothing to cert-manager's objects: ${reason}`);
    else this.context.log.info("Serving cert-manager's objects.");
    if (changed) this.emit();
  }

  #why(now: number, freeAt: number, lastHeld: string): string | undefined {
    const { leaseNamespace: namespace, grace, anywhere } = this.settings;
    if (this.#leases.refusal !== undefined)
      return `It may not read the Leases in ${namespace}, and so cannot tell whether cert-manager runs. Grant it "list" and "watch" on them. ${this.#leases.refusal}`;
    const unlisted = this.#elsewhere.find((cache) => cache.unlisted);
    if (unlisted) return `Its Leases cannot be listed at present. ${unlisted.refusal ?? ''}`;
    const isBlind = anywhere && (this.#elsewhere.length === 0 || this.#elsewhere.some(({ refusal }) => refusal));
    if (isBlind && this.#freeAt.size === 0 && this.#writers.theirs && !this.#writers.ours)
      return `cert-manager has written to these objects, has no Lease in ${namespace}, and may run elsewhere. Name its namespace in --cert-manager-lease-namespace, or if it is gone, pass ${onlyHere}.`;
    // Always the same one while several are held, so that their renewals are no news.
    const rank = (key: string): string => `${theirLeases.indexOf(refOf(key).name)} ${key}`;
    const [held] = [...this.#freeAt]
      .flatMap(([key, at]) => (now < at ? [key] : []))
      .sort((a, b) => (rank(a) < rank(b) ? -1 : 1));
    const doubt = held && refOf(held).namespace !== namespace ? ` If that is not cert-manager, pass ${onlyHere}.` : '';
    if (held) return `cert-manager holds the Lease ${held}. Scale cert-manager to zero to hand over.${doubt}`;
    if (now >= freeAt + grace) return undefined;
    return `The Lease ${lastHeld} has no holder, and cert-manager may only be restarting. Taking over at ${iso(freeAt + grace)}.`;
  }
}
