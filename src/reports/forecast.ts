/** Runs the real controllers on a virtual clock, in memory, and notes what they do. */
import { annotations } from '../api/annotations.ts';
import { issuerTypeNames } from '../api/issuer.ts';
import { iso, minute, roughly } from '../api/time.ts';
import { counted } from '../api/words.ts';
import { renewalTime } from '../core/certificate/schedule.ts';
import { isExternal, issuerRefOf, kindOf, specOf, type Certificate, type Homes } from '../core/references.ts';
import { durationOf, readDesired } from '../core/request/desired.ts';
import { readCurrent } from '../core/secret/current.ts';
import type { SecretRecord } from '../core/secret/record.ts';
import { conditionOf } from '../core/status/conditions.ts';
import { createOperator, type Operator } from '../operator.ts';
import type { Cert } from '../pki/cert.ts';
import { eventKind } from '../runtime/events.ts';
import { describeRef, refId, RefMap, refTo, type ApiObject } from '../runtime/refs.ts';
import { keyOf, type Kind, type Resource } from '../runtime/store.ts';
import { VirtualClock } from '../runtime/virtual-clock.ts';
import { MemoryStore } from '../stores/memory/memory-store.ts';
import { assumedOf, standInProvider, standIns, thriftyKeys } from './stand-ins.ts';

export interface ForecastEvent {
  time: string;
  /** The Certificate, as NAMESPACE/NAME. */
  name: string;
  type: 'issue' | 'renewal' | 'stage' | 'promote' | 'retire';
  /** Of the certificate that is in use from then on. */
  notAfter: string;
}

export interface ForecastProblem {
  time: string;
  kind: string;
  name: string;
  type: 'expires' | 'cut-short' | 'not-ready';
  message: string;
}

/** This is what `-o json` prints: a field may be added, but none may change its meaning. */
export interface Forecast {
  from: string;
  until: string;
  /** False if there was too much to follow, and `until` is sooner than was asked for. */
  complete: boolean;
  /** For each object, the first of each type. */
  problems: ForecastProblem[];
  events: ForecastEvent[];
  assumptions: string[];
}

export interface Premises {
  objects: { kind: Kind; object: Resource }[];
  homes: Homes;
  from: number;
  until: number;
  onProgress?: (time: number) => void;
}

/** A leaf that would renew more often than this is followed for `sample` renewals, and then only by its issuer. */
const mostRenewals = 1000;
const sample = 10;
/** Such a leaf is paused and not deleted, so that its tree does not make it again. This tells it from one that the user paused. */
const sampled = 'forecast/sampled';
const mostWakes = 100_000;

class QuietStore extends MemoryStore {
  override async create(kind: Kind, object: Resource): Promise<Resource> {
    return kind === eventKind ? object : super.create(kind, object);
  }
}

class Observer {
  readonly events: ForecastEvent[] = [];
  readonly problems = new Map<string, ForecastProblem>();
  readonly assumptions: string[] = [];
  readonly #records = new Map<string, { record: SecretRecord; renewals: number }>();
  #changed = new RefMap<ApiObject | undefined>();
  readonly #frequent: Certificate[] = [];

  constructor(
    private readonly operator: Operator,
    private readonly store: MemoryStore,
    private readonly clock: VirtualClock,
    private readonly premises: Premises,
  ) {
    const { secrets, changes } = operator.cluster;
    secrets.onUpdate(({ key, source }) => this.#secretChanged(key, source === 'first-list'));
    changes.onUpdate(({ ref, after }) => this.#changed.set(ref, after));
  }

  /** What is not Ready only in the middle of a moment's work is no problem. */
  async settle(): Promise<void> {
    await this.operator.settled();
    for (const [, object] of this.#changed) if (object) this.#judge(object);
    this.#changed = new RefMap();
    for (const ref of this.#frequent.splice(0).map(refTo)) {
      const metadata = { annotations: { [annotations.paused]: 'true', [sampled]: 'true' } };
      await this.store.patch(kindOf(ref), ref, { metadata });
      await this.operator.settled();
    }
  }

  #problem(object: ApiObject, type: ForecastProblem['type'], message: string): void {
    const id = `${refId(refTo(object))} ${type}`;
    const problem = { time: iso(this.clock.now()), kind: object.kind, name: keyOf(object.metadata), type, message };
    if (!this.problems.has(id)) this.problems.set(id, problem);
  }

  #judge(object: ApiObject): void {
    const ready = conditionOf(object, 'Ready');
    if (ready?.status !== 'False' || ready.reason === 'EntriesNotReady' || object.metadata.annotations?.[sampled])
      return;
    this.#problem(object, ready.reason.endsWith('Expired') ? 'expires' : 'not-ready', ready.message);
  }

  #secretChanged(key: string, atStart: boolean): void {
    const { cluster } = this.operator;
    const secret = cluster.secrets.cached(key);
    const { record, leaf } = readCurrent(secret);
    if (!record || !leaf) return;
    const [now, last] = [this.clock.now(), this.#records.get(key)];
    const replaced = record.fingerprint !== last?.record.fingerprint;
    const renewals = (last?.renewals ?? 0) + Number(replaced);
    this.#records.set(key, { record, renewals });
    const certificate = cluster.holding(secret);
    if (atStart || !certificate) return;

    const note = (type: ForecastEvent['type']): unknown =>
      this.events.push({ time: iso(now), name: keyOf(certificate.metadata), type, notAfter: iso(leaf.notAfter) });
    const selfSigned = specOf(cluster.issuers.get(issuerRefOf(certificate)))?.selfSigned;
    if (replaced && leaf.notBefore > now - 2 * minute && !last) note('issue');
    else if (replaced && last) note(selfSigned && leaf.isCA ? 'promote' : 'renewal');
    if (leaf.isCA && record.staged && record.staged.fingerprint !== last?.record.staged?.fingerprint) note('stage');
    const stays = new Set(record.former?.map(({ fingerprint }) => fingerprint));
    if (leaf.isCA && last?.record.former?.some(({ fingerprint }) => !stays.has(fingerprint))) note('retire');
    if (replaced) this.#signed(certificate, leaf, record, renewals);
  }

  #signed(certificate: Certificate, leaf: Cert, record: SecretRecord, renewals: number): void {
    const now = this.clock.now();
    if (record.capped) {
      const asked = roughly(durationOf(certificate.spec?.duration));
      const message = `It gets ${roughly(leaf.notAfter - leaf.notBefore)} and not ${asked}, since its CA ends at ${iso(leaf.notAfter)}. Shorten spec.duration, or have the CA renewed sooner.`;
      this.#problem(certificate, 'cut-short', message);
    }
    const desired = renewals === sample + 1 && !leaf.isCA && !record.capped && readDesired(certificate).value;
    if (!desired) return;
    const every = (renewalTime(desired, leaf, record) ?? Infinity) - now;
    if ((this.premises.until - now) / every <= mostRenewals) return;
    this.#frequent.push(certificate);
    this.assumptions.push(
      `Certificate ${keyOf(certificate.metadata)} renews every ${roughly(every)}. After ${counted(renewals - 1, 'renewal')}, it is taken to go on for as long as its issuer is Ready.`,
    );
  }
}

export async function forecast(premises: Premises): Promise<Forecast> {
  const { objects, homes, from, until, onProgress } = premises;
  const clock = new VirtualClock(from);
  const store = new QuietStore(clock);
  for (const { kind, object } of objects) await store.create(kind, object);
  const failures: string[] = [];
  const operator = createOperator({
    ...{ store, clock, ...homes, certManager: {}, makeKey: thriftyKeys(), drivers: await standIns(() => clock.now()) },
    ...{
      bundles: false,
      injection: false,
      ingresses: false,
      restarts: false,
      probes: false,
      providers: standInProvider(),
    },
    log: { info: () => undefined, warn: () => undefined, error: (message) => failures.push(message) },
  });
  const observer = new Observer(operator, store, clock, premises);
  await operator.start();
  await observer.settle();
  let wakes = 0;
  for (; (clock.nextDeadline ?? Infinity) <= until && wakes < mostWakes && !failures[0]; wakes++) {
    await clock.advance(Math.max((clock.nextDeadline ?? until) - clock.now(), 0), () => observer.settle());
    if (wakes % 100 === 0) onProgress?.(clock.now());
  }
  await operator.stop();
  if (failures[0]) throw new Error(`The forecast failed at ${iso(clock.now())}: ${failures[0]}`);

  const outside = operator.cluster.issuers.values().flatMap((issuer) => {
    const spec = specOf(issuer);
    const type = issuerTypeNames.find((name) => spec?.[name] && name !== 'ca' && name !== 'selfSigned');
    return type ? [`For ${describeRef(refTo(issuer))}, ${assumedOf(type, spec?.acme)}.`] : [];
  });
  if (operator.cluster.certificates.values().some((one) => isExternal(issuerRefOf(one))))
    outside.push(`For each external issuer, ${assumedOf('own', undefined)}.`);
  for (const provider of operator.providers.objects.values())
    outside.push(`${describeRef(refTo(provider))} always answers, and each of its keys signs.`);
  const complete = wakes < mostWakes;
  const { events, problems, assumptions } = observer;
  return {
    from: iso(from),
    until: iso(complete ? until : clock.now()),
    complete,
    problems: [...problems.values()],
    events,
    assumptions: [...outside, ...assumptions],
  };
}
