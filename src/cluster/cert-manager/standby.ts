/** Never two writers: the objects of cert-manager or trust-manager are left alone while it holds a Lease, and for a while after. */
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

/** The program that served the objects before. */
export interface Predecessor {
  name: string;
  leases: string[];
  /** The flag that names the namespace of those. */
  flag: string;
}

export const predecessors = {
  certManager: {
    name: 'cert-manager',
    leases: ['cert-manager-controller', 'cert-manager-cainjector-leader-election'],
    flag: '--cert-manager-lease-namespace',
  },
  trustManager: { name: 'trust-manager', leases: ['trust-manager-leader-election'], flag: '--trust-namespace' },
} satisfies Record<string, Predecessor>;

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
  reason: string | undefined;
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
    private readonly them: Predecessor,
  ) {
    super();
    this.reason = `The Leases of ${them.name} have not been read yet.`;
    const keep = ({ metadata, spec }: Resource): Resource | undefined =>
      them.leases.includes(metadata.name) ? { metadata, spec } : undefined;
    // One Lease is followed by its name, which takes no role in a namespace that may not exist.
    const only = them.leases.length === 1 ? them.leases[0] : undefined;
    this.#leases = new Cache(context, leaseKind, { namespace: settings.leaseNamespace, name: only }, keep);
    // By name, since every node has a Lease that it keeps renewing.
    this.#elsewhere = (settings.anywhere && !settings.namespace ? them.leases : []).map(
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
    const theirs = writers.theirs || managedFields.some(({ manager }) => manager?.startsWith(this.them.name));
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
    if (reason) this.context.log.warn(`Standing by, and writing nothing to ${this.them.name}'s objects: ${reason}`);
    else this.context.log.info(`Serving ${this.them.name}'s objects.`);
    if (changed) this.emit();
  }

  #why(now: number, freeAt: number, lastHeld: string): string | undefined {
    const { leaseNamespace: namespace, grace, anywhere } = this.settings;
    const { them } = this;
    if (this.#leases.refusal !== undefined)
      return `It may not read the Leases in ${namespace}, and so cannot tell whether ${them.name} runs. Grant it "list" and "watch" on them. ${this.#leases.refusal}`;
    const unlisted = this.#elsewhere.find((cache) => cache.unlisted);
    if (unlisted) return `Its Leases cannot be listed at present. ${unlisted.refusal ?? ''}`;
    const isBlind = anywhere && (this.#elsewhere.length === 0 || this.#elsewhere.some(({ refusal }) => refusal));
    if (isBlind && this.#freeAt.size === 0 && this.#writers.theirs && !this.#writers.ours)
      return `${them.name} has written to these objects, has no Lease in ${namespace}, and may run elsewhere. Name its namespace in ${them.flag}, or if it is gone, pass ${onlyHere}.`;
    // Always the same one while several are held, so that their renewals are no news.
    const rank = (key: string): string => `${them.leases.indexOf(refOf(key).name)} ${key}`;
    const [held] = [...this.#freeAt]
      .flatMap(([key, at]) => (now < at ? [key] : []))
      .sort((a, b) => (rank(a) < rank(b) ? -1 : 1));
    const doubt = held && refOf(held).namespace !== namespace ? ` If that is not ${them.name}, pass ${onlyHere}.` : '';
    if (held) return `${them.name} holds the Lease ${held}. Scale ${them.name} to zero to hand over.${doubt}`;
    if (now >= freeAt + grace) return undefined;
    return `The Lease ${lastHeld} has no holder, and ${them.name} may only be restarting. Taking over at ${iso(freeAt + grace)}.`;
  }
}
