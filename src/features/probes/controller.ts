import { annotations } from '../../api/annotations.ts';
import type { Probe } from '../../api/probes.ts';
import { describeProblems } from '../../api/problems.ts';
import { warning, type Reason } from '../../api/reasons.ts';
import { iso, second } from '../../api/time.ts';
import { renewalTime } from '../../core/certificate/schedule.ts';
import { secretKeyOf, type Certificate } from '../../core/references.ts';
import { readDesired } from '../../core/request/desired.ts';
import { isHeldBy } from '../../core/secret/claim.ts';
import { readCurrent } from '../../core/secret/current.ts';
import { conditionOf, type ConditionState } from '../../core/status/conditions.ts';
import type { Cert } from '../../pki/cert.ts';
import { doubling, sleep, type Cancel } from '../../runtime/clock.ts';
import type { Next } from '../../runtime/reconcile.ts';
import { RefMap, refTo, type ObjectRef } from '../../runtime/refs.ts';
import { watch, type Context, type Feature, type Watch } from '../feature.ts';
import { graceOf, intervalOf, probesOf, servedOf, type Sighting } from './plan.ts';
import { Prober, type Expected, type ProbeSettings } from './prober.ts';

/**
 * Probes run by timers of their own, outside the queue, so that no server can hold a worker. The results stay in memory,
 * and a Certificate is queued only when its condition Served would change.
 */

interface Running {
  probe: Probe;
  /** Absent until the first look. */
  sightings?: Sighting[];
  /** When each server was first found to lack the current leaf. */
  lacking: Map<string, number>;
  /** Looks in a row that found one lacking. */
  misses: number;
  cancel?: Cancel;
  looking?: Promise<void>;
}

interface Watched extends Expected {
  ref: ObjectRef;
  /** The probes as text, with the uid. */
  declared: string;
  /** From renewal to expiry. */
  window: number;
  probes: Running[];
  /** What the status says until every probe has had a look, and since when the servers that lack it have. */
  before: ConditionState;
  since?: number;
  said?: string;
}

const firstRetry = 250;
/** With --once, a server gets this long to finish the reload that it was told of. */
const reloadTakes = 3 * second;

const hasProbes = ({ spec, metadata }: Certificate): boolean =>
  spec?.probes !== undefined || metadata.annotations?.[annotations.probes] !== undefined;
const probing: ConditionState = { holds: 'Unknown', reason: 'Probing', message: 'Its servers have yet to be probed.' };

/** A restart neither clears a False nor begins a grace anew. */
function carriedOver(certificate: Certificate, leaf: Cert): Pick<Watched, 'before' | 'since'> {
  const last = conditionOf(certificate, 'Served');
  const { fingerprint = leaf.fingerprint, notAfter } = certificate.status ?? {};
  if (!last || last.observedGeneration !== certificate.metadata.generation) return { before: probing };
  const said = { reason: last.reason as Reason, message: last.message };
  if (last.status === 'False') return { before: { ...said, holds: false }, since: -Infinity };
  if (last.status === 'Unknown')
    return { before: { ...said, holds: 'Unknown' }, since: Date.parse(last.lastTransitionTime) };
  const isSame = fingerprint === leaf.fingerprint && notAfter === iso(leaf.notAfter);
  return { before: isSame ? { ...said, holds: true } : probing };
}

export class ProbeController implements Feature {
  readonly watches: Watch[];
  readonly #watched = new RefMap<Watched>();
  readonly #prober: Prober;

  constructor(
    private readonly context: Context,
    settings: ProbeSettings,
  ) {
    const { cluster, signal, served } = context;
    this.#prober = new Prober(context, settings);
    this.watches = [
      watch(cluster.certificates, 'due', ({ ref, after }) => !after && !!this.#watched.get(ref) && [ref]),
    ];
    served.of = (certificate) => this.#served(certificate);
    served.lookNow = (before) => this.#lookNow(before);
    signal.addEventListener('abort', () => [...this.#watched].forEach(([ref]) => this.#forget(ref)));
  }

  async reconcile(ref: ObjectRef): Promise<Next> {
    if (!(await this.context.cluster.certificates.read(ref))) this.#forget(ref);
    return { idle: 'deleted' };
  }

  #forget(ref: ObjectRef): undefined {
    const watched = this.#watched.get(ref);
    for (const { cancel } of watched?.probes ?? []) cancel?.();
    if (watched) this.#watched.delete(ref);
  }

  /** Asking is also what starts its probes, and tells them of a new leaf. */
  #served(certificate: Certificate): ConditionState | undefined {
    const { cluster, signal } = this.context;
    const ref = refTo(certificate);
    if (!hasProbes(certificate)) return this.#forget(ref);
    const { value: probes = [], problems } = probesOf(certificate);
    const secret = cluster.secrets.cached(secretKeyOf(certificate));
    const { leaf, record } = readCurrent(isHeldBy(secret, certificate) ? secret : undefined);
    if (!leaf || probes.length === 0) {
      this.#forget(ref);
      return problems && { holds: false, ...warning('ProbeRefused', describeProblems(problems)) };
    }

    const desired = readDesired(certificate).value;
    const window = leaf.notAfter - ((desired && renewalTime(desired, leaf, record)) ?? leaf.notBefore);
    const declared = JSON.stringify([certificate.metadata.uid, probes]);
    let watched = this.#watched.get(ref);
    const isNews = watched?.declared !== declared || watched.leaf.fingerprint !== leaf.fingerprint;
    if (watched?.declared !== declared) {
      const start = watched ? { before: probing } : carriedOver(certificate, leaf);
      this.#forget(ref);
      const running = probes.map((probe) => ({ probe, lacking: new Map<string, number>(), misses: 0 }));
      watched = this.#watched.set(ref, { ref, declared, leaf, window, probes: running, ...start });
    } else if (isNews && watched.before.holds === true) watched.before = probing;
    Object.assign(watched, { leaf, window, compromised: record?.compromised });
    for (const running of isNews && !signal.aborted ? watched.probes : []) {
      running.misses = 0;
      void this.#look(watched, running);
    }
    const state = this.#judge(watched);
    watched.said = state.message;
    return state;
  }

  #judge({ probes, leaf, window, before, since }: Watched): ConditionState {
    const now = this.context.clock.now();
    const lapses = probes.flatMap((running) => {
      const lacks = (running.sightings ?? []).filter(({ cert }) => cert?.fingerprint !== leaf.fingerprint);
      running.lacking = new Map(
        lacks.map(({ server }) => [server, Math.min(running.lacking.get(server) ?? since ?? now, now)]),
      );
      return lacks.map((one) => ({
        ...one,
        until: (running.lacking.get(one.server) ?? now) + graceOf(running.probe, window),
      }));
    });
    const state = servedOf(lapses, probes.flatMap(({ sightings = [] }) => sightings).length, now);
    return state.holds === false || probes.every(({ sightings }) => sightings) ? state : before;
  }

  #look(watched: Watched, running: Running): Promise<void> {
    running.cancel?.();
    return (running.looking ??= this.#takeLook(watched, running));
  }

  async #takeLook(watched: Watched, running: Running): Promise<void> {
    const { clock, served, signal } = this.context;
    const { probe } = running;
    const timeout = Math.min(Math.max(graceOf(probe, watched.window) / 2, 2 * second), 10 * second);
    const sightings = await this.#prober.look(watched.ref.namespace, probe, { ...watched }, timeout);
    running.looking = undefined;
    if (signal.aborted || this.#watched.get(watched.ref) !== watched) return;
    running.sightings = sightings;
    const state = this.#judge(watched);
    if (watched.probes.every((one) => one.sightings)) watched.since = undefined;
    if (state.message !== watched.said) served.emit(watched.ref);

    // A server that lacks it is asked sooner at first, and once more just before its grace is over.
    running.misses = running.lacking.size > 0 ? running.misses + 1 : 0;
    const [now, interval] = [clock.now(), intervalOf(probe)];
    const pause = running.misses > 0 ? doubling(running.misses, firstRetry, interval) : interval;
    const lastChance = (state.until ?? Infinity) - 2 * second;
    const at = Math.min(now + pause, lastChance > now ? lastChance : Infinity);
    running.cancel = clock.at(at, () => void this.#look(watched, running));
  }

  async #lookNow(before: () => Promise<unknown>): Promise<void> {
    if (this.#watched.size === 0) return;
    await before();
    const { clock, signal } = this.context;
    const end = clock.now() + reloadTakes;
    const untilServed = async (watched: Watched, running: Running): Promise<void> => {
      await running.looking;
      await this.#look(watched, running);
      while (running.lacking.size > 0 && clock.now() < end && !signal.aborted) {
        await sleep(clock, firstRetry, signal);
        await this.#look(watched, running);
      }
    };
    await Promise.all(
      [...this.#watched].flatMap(([, watched]) => watched.probes.map((running) => untilServed(watched, running))),
    );
  }
}
