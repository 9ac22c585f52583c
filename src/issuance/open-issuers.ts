/** Turns an issuer into something that signs, once for all its Certificates, and keeps its memory of roots current. */
import { annotations } from '../api/annotations.ts';
import { certManager } from '../api/cert-manager.ts';
import { issuerSpec } from '../api/issuer.ts';
import { check, describeProblems } from '../api/problems.ts';
import { warning } from '../api/reasons.ts';
import type { Cluster, ClusterContext } from '../cluster/cluster.ts';
import type { Trust } from '../cluster/trust.ts';
import type { Authority } from '../core/ca/authority.ts';
import { readRootMemory, remember, withFormerRoots, type RootMemory } from '../core/ca/replacement.ts';
import { renewalDisabled } from '../core/certificate/schedule.ts';
import { homeOf, withGroup, type Certificate } from '../core/references.ts';
import { readDesired, type Desired } from '../core/request/desired.ts';
import { shortHash } from '../core/request/summary.ts';
import { readCurrent, type Secret } from '../core/secret/current.ts';
import { stableJson } from '../core/secret/record.ts';
import { withRecord } from '../core/secret/render.ts';
import { storedKey } from '../core/stored-refs.ts';
import { configure } from '../issuers/drivers.ts';
import type { LocalContext, Opening } from '../issuers/issuer.ts';
import { isSelfSigned } from '../pki/chain.ts';
import { RefMap, refTo, type ApiObject, type ObjectRef } from '../runtime/refs.ts';
import { Signal } from '../runtime/signal.ts';
import { keyOf } from '../runtime/store.ts';
import type { RemoteIssuers } from './remote-issuers.ts';
import type { RevocationStore } from './revocation-store.ts';

export type OpenIssuer = Opening & {
  ref: ObjectRef;
  issuer?: ApiObject;
  /** Changes whenever the Certificates below would see a difference. */
  identity: string;
  /** Changes when an attempt that failed is worth another at once. A server that comes and goes does not change it. */
  inputs: string;
  /** When it changes by itself. */
  until: number;
};

interface Inputs {
  issuer?: ApiObject;
  keys: string[];
  secrets: (Secret | undefined)[];
  /** The Certificate that keeps the CA. */
  keeper?: Certificate;
}

/** The longest duration that may be signed without a write, and the write that allows more. */
interface Ledger {
  longest: number;
  raise(longest: number): Promise<void>;
}

interface Derived {
  opening: Opening;
  times?: number[];
  ledger?: Ledger;
}

interface Entry {
  inputs: Inputs;
  opened: OpenIssuer;
  at: number;
  ledger?: Ledger;
}

const sameInputs = (a: Inputs, b: Inputs): boolean =>
  a.issuer === b.issuer && a.keeper === b.keeper && a.secrets.every((secret, index) => secret === b.secrets[index]);

export interface IssuingContext extends ClusterContext {
  trust: Trust;
  remotes: RemoteIssuers;
  revocations: RevocationStore;
}

export class OpenIssuers {
  readonly #entries = new RefMap<Entry>();
  /** One job at a time for an issuer, so that its Certificates do not race each other for the same write. */
  readonly #busy = new RefMap<Promise<unknown>>();
  /** These tell of an issuer at which its users should look again, and of one that should look at itself. */
  readonly changed = new Signal<ObjectRef>();
  readonly stale = new Signal<ObjectRef>();

  constructor(private readonly context: IssuingContext) {
    context.remotes.news.onUpdate((ref) => this.#expire(ref));
  }

  /** What it gives is current when it returns: no write of ours to the CA's Secret is in flight. */
  async open(ref: ObjectRef): Promise<OpenIssuer> {
    const { cluster, clock } = this.context;
    for (;;) {
      while (this.#busy.get(ref)) await this.#busy.get(ref);
      const known = this.#entries.get(ref);
      const inputs = await this.#read(ref, known?.inputs);
      if (this.#busy.get(ref) || known !== this.#entries.get(ref)) continue;
      const now = clock.now();
      if (known && sameInputs(known.inputs, inputs) && known.at <= now && now < known.opened.until) return known.opened;

      const { pending, ...derived } = this.#derive(ref, inputs, now);
      if (pending) {
        await this.#alone(ref, pending);
        continue;
      }
      const opened = this.#identify(ref, inputs, derived, now);
      const entry = { inputs, opened, at: now, ledger: derived.ledger };
      if (inputs.issuer ?? cluster.signedBy(ref).length > 0) this.#entries.set(ref, entry);
      else this.#entries.delete(ref);
      if (known && known.opened.identity !== opened.identity) this.changed.emit(ref);
      return opened;
    }
  }

  /**
   * A root retires when all that it signed has expired, and must know when that is even if the Certificate and its
   * Secret are gone by then. So a longer duration is written down before it is signed for. If this returns a promise,
   * wait for it and open the issuer again.
   */
  reserve(ref: ObjectRef, duration: number): Promise<unknown> | undefined {
    const ledger = this.#entries.get(ref)?.ledger;
    if (!ledger || duration <= ledger.longest) return undefined;
    return this.#busy.get(ref) ?? this.#alone(ref, () => ledger.raise(duration));
  }

  #alone(ref: ObjectRef, job: () => Promise<void>): Promise<void> {
    const running = job().finally(() => this.#busy.delete(ref));
    void this.#busy.set(ref, Promise.allSettled([running]));
    return running;
  }

  async #read(ref: ObjectRef, last: Inputs | undefined): Promise<Inputs> {
    const { cluster } = this.context;
    const issuer = await cluster.issuers.read(ref);
    const keys = last && last.issuer === issuer ? last.keys : cluster.secretsOf(issuer);
    const remote = cluster.remoteDriverOf(ref) !== undefined;
    const secrets = await Promise.all(keys.map((key) => cluster.secrets[remote ? 'readWhole' : 'read'](key)));
    return { issuer, keys, secrets, keeper: remote ? undefined : cluster.holding(secrets[0]) };
  }

  #identify(ref: ObjectRef, { issuer }: Inputs, { opening, times = [] }: Derived, now: number): OpenIssuer {
    const { cluster, remotes } = this.context;
    const { blocker, signer } = opening;
    const { uid, generation, annotations: notes } = issuer?.metadata ?? {};
    const link = cluster.remoteDriverOf(ref) && remotes.inputsOf(ref);
    // The policy may be an annotation, which does not count as a generation.
    const policy = notes?.[annotations.policy];
    const identity = shortHash([
      uid,
      generation,
      blocker,
      fingerprintOf(signer?.authority),
      link,
      policy,
      signer?.cannotRevoke,
    ]);
    const until = Math.min(blocker?.until ?? Infinity, ...times.filter((time) => time > now));
    return { ...opening, ref, issuer, identity, inputs: link ?? identity, until };
  }

  /** Opens the driver, and adds to its CA the roots that the issuer remembers. */
  #derive(ref: ObjectRef, inputs: Inputs, now: number): Derived & { pending?: () => Promise<void> } {
    const { cluster, trust, remotes } = this.context;
    const { issuer } = inputs;
    if (!issuer)
      return {
        opening: { blocker: { reason: 'IssuerNotFound', message: whyMissing(cluster, ref, 'spec.issuerRef') } },
      };
    const keeper = inputs.keeper && readDesired(inputs.keeper).value;
    const opening = this.#openDriver(issuer, inputs.secrets, keeper, now);
    const found = opening.signer?.authority;
    if (!opening.signer || !found) return { opening };

    const { [annotations.roots]: written, [annotations.rotation]: rotation } = issuer.metadata.annotations ?? {};
    const before = readRootMemory(written);
    const { memory: roots, laggards } = remember(before, found, trust.dependants({ issuers: [ref] }), now);
    trust.waitFor(laggards, ref, () => this.#expire(ref));
    const memory = { ...roots, instead: found.remote ? remotes.insteadOf(ref) : undefined };
    const authority: Authority = {
      ...withFormerRoots(found, memory),
      lineage: found.lineage ?? `issuer:${storedKey(ref)}`,
      managed: keeper && !keeper.paused && !renewalDisabled(keeper),
      immediate: rotation === 'immediate',
    };
    const ends = [...found.path, ...found.chain, ...found.roots].map(({ notAfter }) => notAfter);
    return {
      opening: { signer: { ...opening.signer, authority } },
      times: [...ends, ...(memory.former ?? []).map(({ until }) => until)],
      ledger: this.#ledger(issuer, inputs, found, memory),
      pending: written === stableJson(memory) ? undefined : () => this.#store(issuer, memory, before),
    };
  }

  #openDriver(issuer: ApiObject, secrets: Inputs['secrets'], keeper: Desired | undefined, now: number): Opening {
    const { cluster, remotes, revocations } = this.context;
    const { value: spec, problems } = check(issuerSpec, issuer.spec, ['spec']);
    if (!spec) return { blocker: warning('InvalidSpec', describeProblems(problems)) };
    const { driver, config } = configure(cluster.drivers, spec);
    if ('connect' in driver) return remotes.stateOf(refTo(issuer), { issuer, driver, config, secrets }, now);

    const namespace = homeOf(issuer, cluster.scope);
    const listRevoked: LocalContext['listRevoked'] = (name, ...rest) => revocations.add({ namespace, name }, ...rest);
    const opening = driver.open(config, { namespace, secrets, now, listRevoked });
    // Passing on a damaged ca.crt would take roots away from every Secret below, and with them the copies to repair it from.
    if (opening.signer && keeper && !keeper.paused && readCurrent(secrets[0]).altered) {
      const message = `Secret ${namespace}/${keeper.spec.secretName} was changed by someone else. Waiting for Certificate ${keyOf(keeper.metadata)} to repair it.`;
      return { blocker: { reason: 'CADamaged', message } };
    }
    // A CA that a Certificate is about to issue or renew is no cause for alarm.
    const coming = cluster.writing(cluster.caSecretOf(issuer) ?? '').length > 0;
    return opening.blocker && coming ? { blocker: { ...opening.blocker, warning: false } } : opening;
  }

  #ledger(issuer: ApiObject, { secrets: [secret] }: Inputs, ca: Authority, memory: RootMemory): Ledger | undefined {
    const { record } = readCurrent(secret);
    if (!secret || !record || ca.remote)
      return { longest: memory.longest ?? 0, raise: (longest) => this.#store(issuer, { ...memory, longest }, memory) };
    // What an intermediate signs ends with it, and its root has counted that.
    if (!isSelfSigned(ca.signer)) return undefined;
    const { writer } = this.context.cluster;
    return {
      longest: record.longest ?? 0,
      raise: (longest) => writer.write(secret, withRecord(secret, { ...record, longest })),
    };
  }

  async #store(issuer: ApiObject, memory: RootMemory, before: RootMemory | undefined): Promise<void> {
    const { cluster, events } = this.context;
    await cluster.issuers
      .for(issuer)
      .patch(issuer, { metadata: { annotations: { [annotations.roots]: stableJson(memory) } } });
    if (memory.since === undefined || memory.since === before?.since) return;
    const message = 'The CA has a new root. Every Secret below gets it first, and a new certificate after that.';
    events.record(issuer, { reason: 'CAReplaced', message });
  }

  #expire(ref: ObjectRef): void {
    const entry = this.#entries.get(ref);
    if (entry) entry.at = Infinity;
    this.stale.emit(ref);
  }
}

export function whyMissing({ standby, scope }: Cluster, ref: ObjectRef, field: string): string {
  const away = standby ? standby.reason : 'Start the operator with --serve-cert-manager.';
  if (ref.group === certManager && away) return `${withGroup(ref)} is not served. ${away}`;
  if (!ref.namespace && scope.namespace)
    return `${withGroup(ref)} is not served by an operator that runs with --namespace. Use an Issuer.`;
  return `${withGroup(ref)} does not exist. Create it, or correct ${field}.`;
}

function fingerprintOf(authority: Authority | undefined): unknown {
  if (!authority) return undefined;
  const { signer, path, anchor, chain, roots, replacement, ...rest } = authority;
  const lists = [[signer, anchor], path, chain, roots, replacement?.former ?? []];
  return [
    lists.map((list) => list.map(({ fingerprint }) => fingerprint)),
    rest,
    replacement?.since,
    replacement?.spread,
  ];
}
