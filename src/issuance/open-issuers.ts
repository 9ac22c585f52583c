/** Turns an issuer into something that signs, once for all its Certificates, and keeps its memory of roots current. */
import { annotations } from '../api/annotations.ts';
import { certManager } from '../api/cert-manager.ts';
import { issuerSpec } from '../api/issuer.ts';
import { check, describeProblems } from '../api/problems.ts';
import { warning, type Diagnostic } from '../api/reasons.ts';
import type { Cluster } from '../cluster/cluster.ts';

import type { Authority } from '../core/ca/authority.ts';
import { isCompromised } from '../core/ca/compromise.ts';
import type { SharedRoots } from '../core/ca/external.ts';
import type { RootMemory } from '../core/ca/memory.ts';
import { remember } from '../core/ca/replacement.ts';
import { homeOf, isExternal, secretKeyOf, withGroup, type Certificate } from '../core/references.ts';
import { shortHash } from '../core/request/summary.ts';
import type { Seal } from '../core/revocation/earlier.ts';
import { readCurrent, type Secret } from '../core/secret/current.ts';
import { isRemote } from '../core/secret/key-ref.ts';
import { withRecord } from '../core/secret/render.ts';
import { storedKey } from '../core/stored-refs.ts';
import { configure } from '../issuers/drivers.ts';
import type { LocalContext, Opening } from '../issuers/issuer.ts';
import { describeCert } from '../pki/cert.ts';
import { isSelfSigned } from '../pki/chain.ts';
import { describeRef, RefMap, refTo, type ApiObject, type ObjectRef } from '../runtime/refs.ts';
import { Signal } from '../runtime/signal.ts';
import { failedWith, keyOf, type Ref } from '../runtime/store.ts';
import type { Stepped } from '../runtime/time.ts';
import { ExternalIssuers, type ExternalContext } from './external-issuers.ts';
import { Memories } from './memories.ts';
import { recordSeal } from './record-key.ts';
import { askEvery } from './server-backoff.ts';
import type { RemoteIssuers } from './remote-issuers.ts';
import { awaitedRepair, willRenew, willRepair } from './repair.ts';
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
  /** Why what it remembers of its CA is not stored. */
  unrecorded?: Diagnostic;
  /** It cannot sign, and the Certificate of its CA is about to see to that. */
  mending?: boolean;
  /** What has yet to take up the root that replaced another. */
  laggards?: ObjectRef[];
  /** For an external issuer, once it has replied. */
  shared?: SharedRoots;
};

interface Inputs {
  issuer?: ApiObject;
  keys: string[];
  secrets: (Secret | undefined)[];
  /** The Certificates that name the CA's Secret. */
  keepers: Certificate[];
  stepped?: Stepped;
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
  unrecorded?: Diagnostic;
  laggards?: ObjectRef[];
}

interface Entry {
  inputs: Inputs;
  opened: OpenIssuer;
  at: number;
  ledger?: Ledger;
}

const sameItems = <T>(a: T[], b: T[]): boolean => a.length === b.length && a.every((item, index) => item === b[index]);
const sameInputs = (a: Inputs, b: Inputs): boolean =>
  a.issuer === b.issuer &&
  a.stepped === b.stepped &&
  sameItems(a.keepers, b.keepers) &&
  sameItems(a.secrets, b.secrets);

export interface IssuingContext extends ExternalContext {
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

  readonly external: ExternalIssuers;
  readonly #memories: Memories;
  /** For the CAs whose key is in a provider, by the namespace of their Secrets. One that was refused is asked for again. */
  readonly #seals = new Map<string, { seal?: Seal; until: number }>();

  constructor(private readonly context: IssuingContext) {
    const { cluster, time } = context;
    this.#memories = new Memories(context);
    this.external = new ExternalIssuers(context);
    this.external.changed.onUpdate((ref) => this.changed.emit(ref));
    time.onUpdate(() => cluster.issuers.values().forEach((issuer) => this.stale.emit(refTo(issuer))));
    // What an issuer says depends on whether the Certificate of its CA can help.
    cluster.certificates.onUpdate(({ before, after }) => {
      for (const ref of after ? cluster.signingWith(secretKeyOf(after)).map(refTo) : []) {
        const turned = before && after && willRenew(before) !== willRenew(after);
        if (turned || this.#entries.get(ref)?.opened.blocker) this.stale.emit(ref);
      }
    });
    context.remotes.news.onUpdate((ref) => this.#expire(ref));
    context.providers.changed.onUpdate((provider) => {
      for (const [ref] of this.#entries)
        if (this.providersOf(ref).some((one) => keyOf(one) === keyOf(provider))) this.#expire(ref);
    });
  }

  /** The KeyProviders that have the key of its CA, and a staged one. It reads only what is at hand. */
  providersOf(ref: ObjectRef): Ref[] {
    const { cluster } = this.context;
    const place = cluster.caSecretOf(cluster.issuers.get(ref));
    const secret =
      place === undefined ? undefined : (cluster.secrets.cached(place) ?? this.#entries.get(ref)?.inputs.secrets[0]);
    const { key, next } = readCurrent(secret);
    return [key, next.key].filter(isRemote).map(({ provider }) => provider);
  }

  /** What it gives is current when it returns: no write of ours to the CA's Secret is in flight. */
  async open(ref: ObjectRef): Promise<OpenIssuer> {
    const { cluster, time } = this.context;
    if (isExternal(ref)) return { ...(await this.external.open(ref)), ref, identity: '', inputs: '', until: Infinity };
    for (;;) {
      while (this.#busy.get(ref)) await this.#busy.get(ref);
      const known = this.#entries.get(ref);
      const read = await this.#read(ref, known?.inputs);
      if (this.#busy.get(ref) || known !== this.#entries.get(ref)) continue;
      const { now, stepped } = time.read();
      const inputs = { ...read, stepped };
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
    return { issuer, keys, secrets, keepers: remote ? [] : cluster.writing(keys[0] ?? '') };
  }

  #identify(ref: ObjectRef, { issuer, keepers }: Inputs, derived: Derived, now: number): OpenIssuer {
    const { opening, times = [], unrecorded, laggards } = derived;
    const { cluster, remotes } = this.context;
    const { blocker, signer } = opening;
    const { uid, generation, annotations: notes } = issuer?.metadata ?? {};
    const link = cluster.remoteDriverOf(ref) && remotes.inputsOf(ref);
    // The policy may be an annotation, which does not count as a generation.
    const policy = notes?.[annotations.policy];
    const mending = blocker && !blocker.warning && keepers.some((keeper) => willRepair(cluster, keeper));
    const identity = shortHash([
      uid,
      generation,
      blocker,
      mending,
      fingerprintOf(signer?.authority),
      link,
      policy,
      signer?.cannotRevoke,
      ...(signer?.provider ? [signer.down, this.context.providers.inputsOf([signer.provider])] : []),
    ]);
    const until = Math.min(blocker?.until ?? Infinity, ...times.filter((time) => time > now));
    return { ...opening, ref, issuer, identity, inputs: link ?? identity, until, unrecorded, mending, laggards };
  }

  /** Opens the driver, and adds to its CA the roots that the issuer remembers. */
  #derive(ref: ObjectRef, inputs: Inputs, now: number): Derived & { pending?: () => Promise<void> } {
    const { cluster, trust, remotes } = this.context;
    const { issuer } = inputs;
    if (!issuer)
      return {
        opening: { blocker: { reason: 'IssuerNotFound', message: whyMissing(cluster, ref, 'spec.issuerRef') } },
      };
    const stored = this.#memories.read(issuer);
    const opening = this.#openDriver(issuer, inputs, stored, now);
    const found = opening.signer?.authority;
    if (!opening.signer || !found) return { opening };

    const home = homeOf(issuer, cluster.scope);
    const sealing = opening.signer.provider ? this.#seals.get(home) : { seal: opening.signer.seal, until: Infinity };
    if (!sealing || now >= sealing.until) return { opening, pending: () => this.#fetchSeal(issuer, home) };
    const { seal } = sealing;
    const secretKey = cluster.caSecretOf(issuer);
    const [secret] = inputs.secrets;
    const source = secretKey
      ? { key: secretKey, current: readCurrent(secret), kept: inputs.keepers.length > 0 }
      : undefined;
    // A new root has to reach what is below every issuer of that Secret.
    const dependants = trust.dependants({
      secretKey,
      issuers: secretKey ? cluster.signingWith(secretKey).map(refTo) : [ref],
    });
    const reading = { issuer: storedKey(ref), authority: found, source, dependants, now, stepped: inputs.stepped };
    const remembered = remember(stored, reading);
    const condemned = found.path.find((cert) => isCompromised(remembered.memory.compromised, cert));
    if (condemned) {
      const message = `The key of the CA ${describeCert(condemned)} was declared compromised, so it signs nothing. Put another CA in its place.`;
      return { opening: { blocker: warning('CACompromised', message) } };
    }
    trust.waitFor(remembered.laggards, ref, () => this.#expire(ref));
    const memory = { ...remembered.memory, instead: found.remote ? remotes.insteadOf(ref) : undefined };
    const holder = found.remote ? undefined : cluster.holding(secret);

    const authority: Authority = {
      ...remembered.authority,
      lineage: found.lineage ?? `issuer:${storedKey(ref)}`,
      managed: holder && willRenew(holder),
      immediate: issuer.metadata.annotations?.[annotations.rotation] === 'immediate',
    };
    const ends = [...found.path, ...found.chain, ...found.roots].map(({ notAfter }) => notAfter);
    const pending = this.#memories.isDue(issuer, memory, now) ? () => this.#memories.store(issuer, memory) : undefined;
    const unrecorded = this.#memories.faultOf(issuer);
    return {
      ...{
        pending,
        unrecorded,
        laggards: remembered.laggards,
        opening: { signer: { ...opening.signer, authority, seal } },
      },
      times: [
        ...ends,
        ...[...(memory.former ?? []), ...(memory.compromised ?? [])].map(({ until }) => until),
        unrecorded?.until ?? Infinity,
        sealing.until,
      ],
      ledger: this.#ledger(issuer, holder && secret, found, memory),
    };
  }

  async #fetchSeal(issuer: ApiObject, home: string): Promise<void> {
    const seal = await recordSeal(this.context, issuer);
    this.#seals.set(home, { seal, until: seal ? Infinity : this.context.time.read().now + askEvery });
  }

  #openDriver(issuer: ApiObject, { secrets, stepped }: Inputs, seen: RootMemory | undefined, now: number): Opening {
    const { cluster, remotes, revocations, providers: keys } = this.context;
    const { value: spec, problems } = check(issuerSpec, issuer.spec, ['spec']);
    if (!spec) return { blocker: warning('InvalidSpec', describeProblems(problems)) };
    const { driver, config } = configure(cluster.drivers, spec);
    if ('connect' in driver) return remotes.stateOf(refTo(issuer), { issuer, driver, config, secrets }, now);

    const [namespace, secretKey = ''] = [homeOf(issuer, cluster.scope), cluster.caSecretOf(issuer)];
    const listRevoked: LocalContext['listRevoked'] = (name, ...rest) => revocations.add({ namespace, name }, ...rest);
    const opening = driver.open(config, { namespace, secrets, now, stepped, keys, listRevoked });
    const repair = opening.signer && awaitedRepair(cluster, secretKey, readCurrent(secrets[0]), seen, now);
    if (repair) return { blocker: repair };
    // A CA that a Certificate is about to issue or renew is no cause for alarm.
    const [keeper] = cluster.writing(secretKey);
    if (!opening.blocker || !keeper) return opening;
    const awaited = `Secret ${secretKey} does not exist. It waits for ${describeRef(refTo(keeper))} to be issued.`;
    const message = opening.blocker.reason === 'CASecretMissing' ? awaited : opening.blocker.message;
    return { blocker: { ...opening.blocker, message, warning: false } };
  }

  /** `secret` is the CA's, if it is ours to write. The issuer's memory then follows its record. */
  #ledger(issuer: ApiObject, secret: Secret | undefined, ca: Authority, memory: RootMemory): Ledger | undefined {
    const { record, altered } = readCurrent(secret);
    const { longest = 0 } = memory;
    const own: Ledger = { longest, raise: (more) => this.#remember(issuer, { ...memory, longest: more }) };
    if (!secret || !record) return own;
    // What an intermediate signs ends with it, and its root has counted that.
    if (!isSelfSigned(ca.signer)) return undefined;
    const { writer } = this.context.cluster;
    const raise = (more: number): Promise<void> =>
      writer.write(secret, withRecord(secret, { ...record, longest: more })).catch((error: unknown) => {
        if (!failedWith(error, 'Refused')) throw error;
        return own.raise(more);
      });
    return altered ? own : { longest, raise };
  }

  async #remember(issuer: ApiObject, memory: RootMemory): Promise<void> {
    await this.#memories.store(issuer, memory);
    // If it could not be stored, no input has changed.
    const entry = this.#entries.get(refTo(issuer));
    if (entry) entry.at = Infinity;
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
    replacement?.stageFor,
  ];
}
