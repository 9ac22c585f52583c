/** Never two writers: cert-manager's objects are left alone while it holds a Lease, and for a while after. */
import { iso, minute, second } from '../../api/time.ts';
import { Cache } from '../../runtime/cache.ts';
import type { Cancel, Clock } from '../../runtime/clock.ts';
import { leaseKind } from '../../runtime/leader.ts';
import { Signal } from '../../runtime/signal.ts';
import { keyOf, type Resource } from '../../runtime/store.ts';
import type { WatchContext } from '../../runtime/watcher.ts';

export interface StandbySettings {
  leaseNamespace: string;
  /** It may only be restarting. */
  grace: number;
}

export const defaultStandby: StandbySettings = { leaseNamespace: 'kube-system', grace: 2 * minute };

const theirLeases = ['cert-manager-controller', 'cert-manager-cainjector-leader-election'];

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
  /** When each Lease that we have seen was or will be without a holder. */
  readonly #freeAt = new Map<string, number>();

  #cancel: Cancel | undefined;
  #started = false;

  constructor(
    private readonly context: WatchContext,
    private readonly wall: Clock,
    private readonly settings: StandbySettings,
  ) {
    super();
    const keep = ({ metadata, spec }: Resource): Resource | undefined =>
      theirLeases.includes(metadata.name) ? { metadata, spec } : undefined;
    this.#leases = new Cache(context, leaseKind, { namespace: settings.leaseNamespace }, keep);
    this.#leases.onUpdate(({ key, before, after }) => {
      const now = wall.now();
      const { holderIdentity, renewTime = '', leaseDurationSeconds = 60 } = (after?.spec ?? {}) as LeaseSpec;
      // A renewal that we saw happen counts from now, whatever its clock says.
      const renewed = before && (before.spec as LeaseSpec | undefined)?.renewTime !== renewTime;
      const written = Date.parse(renewTime);
      const last = renewed || Number.isNaN(written) ? now : Math.min(written, now);
      const known = after && !before ? undefined : this.#freeAt.get(key);
      this.#freeAt.set(key, holderIdentity ? last + leaseDurationSeconds * second : Math.min(last, known ?? last));
      if (this.#started) this.#judge();
    });
  }

  async start(signal: AbortSignal): Promise<void> {
    await this.#leases.start(signal, { optional: true });
    this.#started = true;
    signal.addEventListener('abort', () => this.#cancel?.());
    if (!signal.aborted) this.#judge();
  }

  #judge(): void {
    const { wall, settings } = this;
    const now = wall.now();
    const [lease = '', freeAt = -Infinity] = [...this.#freeAt].sort(([, a], [, b]) => b - a)[0] ?? [];
    const until = this.#leases.refusal ? now + 10 * second : freeAt + settings.grace;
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
    const { leaseNamespace: namespace, grace } = this.settings;
    if (this.#leases.refusal !== undefined)
      return `It may not read the Leases in ${namespace}, and so cannot tell whether cert-manager runs. Grant it "list" and "watch" on them. ${this.#leases.refusal}`;
    // Always the same one while both are held, so that their renewals are no news.
    const held = theirLeases
      .map((name) => keyOf({ namespace, name }))
      .find((key) => now < (this.#freeAt.get(key) ?? 0));
    if (held) return `cert-manager holds the Lease ${held}. Scale cert-manager to zero to hand over.`;
    if (now >= freeAt + grace) return undefined;
    return `The Lease ${lastHeld} has no holder, and cert-manager may only be restarting. Taking over at ${iso(freeAt + grace)}.`;
  }
}
