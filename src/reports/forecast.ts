/** Runs the real controllers on a virtual clock, in memory, and notes what they do. */
import { annotations } from '../api/annotations.ts';
import { realReference } from '../api/cert-manager.ts';
import { issuerTypeNames } from '../api/issuer.ts';
import { kinds } from '../api/kinds.ts';
import { iso, minute, roughly } from '../api/time.ts';
import { counted } from '../api/words.ts';
import { renewalTime } from '../core/certificate/schedule.ts';
import { issuerKeyOf, specOf, type Certificate, type Homes } from '../core/references.ts';
import { durationOf, readDesired } from '../core/request/desired.ts';
import { readCurrent } from '../core/secret/current.ts';
import type { SecretRecord } from '../core/secret/record.ts';
import { conditionOf } from '../core/status/conditions.ts';
import { createOperator, type Operator, type OperatorOptions } from '../operator.ts';
import { generateKey, type PrivateKey } from '../pki/private-key.ts';
import { eventKind } from '../runtime/events.ts';
import { keyOf, type Kind, type Resource } from '../runtime/store.ts';
import { VirtualClock } from '../runtime/virtual-clock.ts';
import { MemoryStore } from '../stores/memory/memory-store.ts';
import { shownKey } from './health.ts';
import { assumedOf, standIns } from './stand-ins.ts';

export interface Happening {
  time: string;
  /** The Certificate, as NAMESPACE/NAME. */
  name: string;
  type: 'issue' | 'renewal' | 'stage' | 'promote' | 'retire';
  /** Of the certificate that is in use from then on. */
  notAfter: string;
}

export interface Trouble {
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
  problems: Trouble[];
  events: Happening[];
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

/** Nothing depends on a leaf's key being new, and RSA keys would be nearly all of the work. */
function thriftyKeys(): NonNullable<OperatorOptions['makeKey']> {
  const made = new Map<string, Promise<PrivateKey>>();
  return (type, { isCA }) => {
    const id = `${type.algorithm} ${type.size}`;
    const key = (!isCA && made.get(id)) || generateKey(type);
    if (!isCA) made.set(id, key);
    return key;
  };
}

class Observer {
  readonly events: Happening[] = [];
  readonly problems = new Map<string, Trouble>();
  readonly assumptions: string[] = [];
  readonly #records = new Map<string, { record: SecretRecord; renewals: number }>();
  readonly #changed = new Map<string, () => void>();
  readonly #frequent: Certificate[] = [];

  constructor(
    private readonly operator: Operator,
    private readonly store: MemoryStore,
    private readonly clock: VirtualClock,
    private readonly premises: Premises,
  ) {
    const { secrets, certificates, issuers, clusterIssuers, trees } = operator.objects;
    secrets.onUpdate(({ key, source }) => this.#secretChanged(key, source === 'first-list'));
    for (const cache of [issuers, clusterIssuers, certificates, trees])
      cache.onUpdate(({ key }) =>
        this.#changed.set(`${cache.kind.kind} ${key}`, () => this.#judge(cache.kind, cache.get(key))),
      );
  }

  /** What is not Ready only in the middle of a moment's work is no problem. */
  async settle(): Promise<void> {
    await this.operator.settled();
    for (const judge of this.#changed.values()) judge();
    this.#changed.clear();
    for (const { metadata } of this.#frequent.splice(0)) {
      const { name, ...kind } = realReference(kinds.Certificate, metadata.name);
      await this.store.patch(
        kind,
        { ...metadata, name },
        { metadata: { annotations: { [annotations.paused]: 'true', [sampled]: 'true' } } },
      );
      await this.operator.settled();
    }
  }

  #trouble(kind: Kind, { metadata }: Resource, type: Trouble['type'], message: string): void {
    const [name, id] = [shownKey(metadata), `${kind.kind} ${keyOf(metadata)} ${type}`];
    if (!this.problems.has(id))
      this.problems.set(id, { time: iso(this.clock.now()), kind: kind.kind, name, type, message });
  }

  #judge(kind: Kind, object: Resource | undefined): void {
    const ready = object && conditionOf(object, 'Ready');
    if (
      !object ||
      ready?.status !== 'False' ||
      ready.reason === 'EntriesNotReady' ||
      object.metadata.annotations?.[sampled]
    )
      return;
    this.#trouble(kind, object, ready.reason.endsWith('Expired') ? 'expires' : 'not-ready', ready.message);
  }

  #secretChanged(key: string, atStart: boolean): void {
    const { objects } = this.operator;
    const secret = objects.secrets.cached(key);
    const { record, leaf } = readCurrent(secret);
    if (!record || !leaf) return;
    const [now, last] = [this.clock.now(), this.#records.get(key)];
    const replaced = record.fingerprint !== last?.record.fingerprint;
    const renewals = (last?.renewals ?? 0) + Number(replaced);
    this.#records.set(key, { record, renewals });
    const certificate = objects.holding(secret);
    if (atStart || !certificate) return;

    const note = (type: Happening['type']): unknown =>
      this.events.push({ time: iso(now), name: shownKey(certificate.metadata), type, notAfter: iso(leaf.notAfter) });
    const selfSigned = specOf(objects.issuer(issuerKeyOf(certificate)))?.selfSigned;
    if (replaced && leaf.notBefore > now - 2 * minute && !last) note('issue');
    else if (replaced && last) note(selfSigned && leaf.isCA ? 'promote' : 'renewal');
    if (leaf.isCA && record.staged && record.staged.fingerprint !== last?.record.staged?.fingerprint) note('stage');
    if (
      leaf.isCA &&
      last?.record.former?.some((old) => !record.former?.some(({ fingerprint }) => fingerprint === old.fingerprint))
    )
      note('retire');
    if (!replaced) return;

    if (record.capped) {
      const asked = roughly(durationOf(certificate.spec?.duration));
      const message = `It gets ${roughly(leaf.notAfter - leaf.notBefore)} and not ${asked}, since its CA ends at ${iso(leaf.notAfter)}. Shorten spec.duration, or have the CA renewed sooner.`;
      this.#trouble(kinds.Certificate, certificate, 'cut-short', message);
    }
    const desired = renewals === sample + 1 && !leaf.isCA && !record.capped && readDesired(certificate).value;
    if (!desired) return;
    const every = (renewalTime(desired, leaf, record) ?? Infinity) - now;
    if ((this.premises.until - now) / every <= mostRenewals) return;
    this.#frequent.push(certificate);
    this.assumptions.push(
      `Certificate ${shownKey(certificate.metadata)} renews every ${roughly(every)}. After ${counted(renewals - 1, 'renewal')}, it is taken to go on for as long as its issuer is Ready.`,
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
    ...{ bundles: false, injection: false, ingresses: false, restarts: false },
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

  const { issuers, clusterIssuers } = operator.objects;
  const outside = [issuers, clusterIssuers].flatMap((cache) =>
    [...cache.values()].flatMap((issuer) => {
      const spec = specOf(issuer);
      const type = issuerTypeNames.find((name) => spec?.[name] && name !== 'ca' && name !== 'selfSigned');
      return type ? [`For ${cache.kind.kind} ${shownKey(issuer.metadata)}, ${assumedOf(type, spec?.acme)}.`] : [];
    }),
  );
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
