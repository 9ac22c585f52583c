/** Turns an issuer into something that signs, once for all its Certificates, and keeps its memory of roots current. */
import { annotations } from '../api/annotations.ts';
import { isTheirs } from '../api/cert-manager.ts';
import { issuerSpec } from '../api/issuer.ts';
import { check, describeProblems } from '../api/problems.ts';
import type { Diagnostic } from '../api/reasons.ts';
import type { Authority } from '../core/ca/authority.ts';
import { readRootMemory, remember, withFormerRoots, type RootMemory } from '../core/ca/replacement.ts';
import { renewalDisabled } from '../core/certificate/schedule.ts';
import type { Certificate } from '../core/references.ts';
import { readDesired } from '../core/request/desired.ts';
import { shortHash } from '../core/request/summary.ts';
import { readCurrent, type Secret } from '../core/secret/current.ts';
import { stableJson } from '../core/secret/record.ts';
import { withRecord } from '../core/secret/render.ts';
import type { Context } from '../features/feature.ts';
import { configure } from '../issuers/drivers.ts';
import type { Signer } from '../issuers/issuer.ts';
import { isSelfSigned } from '../pki/chain.ts';
import { keyOf, type Resource } from '../runtime/store.ts';

export type State = { signer: Signer; blocker?: undefined } | { signer?: undefined; blocker: Diagnostic };

export type OpenIssuer = State & {
  issuer?: Resource;
  /** Changes whenever the Certificates below would see a difference. */
  identity: string;
  /** Changes when an attempt that failed is worth another at once. A server that comes and goes does not change it. */
  inputs: string;
  /** When it changes by itself. */
  until: number;
};

interface Inputs {
  issuer?: Resource;
  secrets: (Secret | undefined)[];
  /** The Certificate that keeps the CA. */
  keeper?: Certificate;
}

interface Entry {
  inputs: Inputs;
  opened: OpenIssuer;
  secretKeys: string[];
  at: number;
  /** The longest duration that may be signed without a write, and the write that allows more. */
  ledger?: { longest: number; raise(longest: number): Promise<void> };
}

const sameInputs = (a: Inputs, b: Inputs): boolean =>
  a.issuer === b.issuer && a.keeper === b.keeper && a.secrets.every((secret, index) => secret === b.secrets[index]);

export class OpenIssuers {
  readonly #entries = new Map<string, Entry>();
  /** One job at a time for an issuer, so that its Certificates do not race each other for the same write. */
  readonly #busy = new Map<string, Promise<void>>();
  /** Called when an issuer's Certificates should look at it again, and when the issuer itself should. */
  onChange: (issuerKey: string) => void = () => undefined;
  onStale: (issuerKey: string) => void = () => undefined;

  constructor(
    private readonly context: Pick<Context, 'objects' | 'trust' | 'clock' | 'events' | 'remotes' | 'revocationLists'>,
  ) {
    context.remotes.onNews = (key) => this.#expire(key);
  }

  /** What it gives is current when it returns: no write of ours to the CA's Secret is in flight. */
  async open(key: string): Promise<OpenIssuer> {
    const { objects, clock } = this.context;
    for (;;) {
      while (this.#busy.has(key)) await this.#busy.get(key);
      const issuer = await objects.issuerCache(key).read(key);
      const known = this.#entries.get(key);
      const secretKeys = known && known.inputs.issuer === issuer ? known.secretKeys : objects.secretsOf(issuer);
      const remote = objects.remoteDriverOf(issuer) !== undefined;
      const secrets = await Promise.all(
        secretKeys.map((secretKey) => objects.secrets[remote ? 'readWhole' : 'read'](secretKey)),
      );
      const inputs = { issuer, secrets, keeper: remote ? undefined : objects.holding(secrets[0]) };
      if (this.#busy.has(key) || known !== this.#entries.get(key)) continue;
      const now = clock.now();
      if (known && sameInputs(known.inputs, inputs) && known.at <= now && now < known.opened.until) return known.opened;
      const { entry, pending } = this.#derive(key, inputs, secretKeys, now);
      if (pending) {
        await this.#alone(key, pending);
        continue;
      }
      if (issuer ?? objects.signedBy(key).size > 0) this.#entries.set(key, entry);
      else this.#entries.delete(key);
      if (known && known.opened.identity !== entry.opened.identity) this.onChange(key);
      return entry.opened;
    }
  }

  /**
   * A root retires when all that it signed has expired, and must know when that is even if the Certificate and its
   * Secret are gone by then. So a longer duration is written down before it is signed for. If this returns a promise,
   * wait for it and open the issuer again.
   */
  reserve(key: string, duration: number): Promise<void> | undefined {
    const ledger = this.#entries.get(key)?.ledger;
    if (!ledger || duration <= ledger.longest) return undefined;
    return this.#busy.get(key) ?? this.#alone(key, () => ledger.raise(duration));
  }

  /** For a lifetime that is known only once a server has granted it. */
  async reserveAll(key: string, duration: number): Promise<void> {
    for (let raising; (raising = this.reserve(key, duration)); await this.open(key)) await raising;
  }

  #alone(key: string, job: () => Promise<void>): Promise<void> {
    const running = job().finally(() => this.#busy.delete(key));
    this.#busy.set(
      key,
      running.catch(() => undefined),
    );
    return running;
  }

  #derive(
    key: string,
    inputs: Inputs,
    secretKeys: string[],
    now: number,
  ): { entry: Entry; pending?: () => Promise<void> } {
    const { issuer } = inputs;
    const entryOf = (state: State, times: number[] = [], ledger?: Entry['ledger']): Entry => {
      const link = this.context.objects.remoteDriverOf(issuer) && this.context.remotes.inputsOf(key);
      const identity = shortHash([
        issuer?.metadata.uid,
        issuer?.metadata.generation,
        state.blocker,
        fingerprintOf(state.signer?.authority),
        link,
        // It may be an annotation, which does not count as a generation.
        issuer?.metadata.annotations?.[annotations.policy],
        state.signer?.cannotRevoke,
      ]);
      const until = Math.min(state.blocker?.until ?? Infinity, ...times.filter((time) => time > now));
      return {
        inputs,
        secretKeys,
        at: now,
        ledger,
        opened: { ...state, issuer, identity, inputs: link ?? identity, until },
      };
    };
    const state = this.#openDriver(key, inputs, now);
    if (!issuer || !state.signer?.authority) return { entry: entryOf(state) };

    const found = state.signer.authority;
    const written = issuer.metadata.annotations?.[annotations.roots];
    const before = readRootMemory(written);
    const dependants = this.context.trust.dependants({ issuerKeys: [key] }, () => this.#expire(key));
    const instead = found.remote ? this.context.remotes.insteadOf(key) : undefined;
    const memory = { ...remember(before, found, dependants, now), instead };
    const { value: keeper } = inputs.keeper ? readDesired(inputs.keeper) : {};
    const authority: Authority = {
      ...withFormerRoots(found, memory),
      lineage: found.lineage ?? `issuer:${key}`,
      managed: keeper && !keeper.paused && !renewalDisabled(keeper),
      immediate: issuer.metadata.annotations?.[annotations.rotation] === 'immediate',
    };
    const ends = [...found.path, ...found.chain, ...found.roots].map(({ notAfter }) => notAfter);
    const times = [...ends, ...(memory.former ?? []).map(({ until }) => until)];
    const entry = entryOf(
      { signer: { ...state.signer, authority } },
      times,
      this.#ledger(key, issuer, inputs, found, memory),
    );
    return {
      entry,
      pending: written === stableJson(memory) ? undefined : () => this.#store(key, issuer, memory, before),
    };
  }

  #openDriver(key: string, { issuer, secrets, keeper }: Inputs, now: number): State {
    const { objects } = this.context;
    const { kind, namespaced } = objects.issuerCache(key).kind;
    if (!issuer) {
      const away =
        isTheirs(key) && (objects.standby ? objects.standby.reason : 'Start the operator with --serve-cert-manager.');
      if (away) return { blocker: { reason: 'IssuerNotFound', message: `${kind} ${key} is not served. ${away}` } };
      const unserved = !namespaced && objects.scope.namespace;
      const fault = unserved
        ? 'is not served by an operator that runs with --namespace. Use an Issuer'
        : 'does not exist. Create it, or correct spec.issuerRef';
      return { blocker: { reason: 'IssuerNotFound', message: `${kind} ${key} ${fault}.` } };
    }
    const { value: spec, problems } = check(issuerSpec, issuer.spec, ['spec']);
    if (!spec) return { blocker: { reason: 'InvalidSpec', message: describeProblems(problems), warning: true } };
    const { value: desired } = keeper ? readDesired(keeper) : {};
    const namespace = objects.homeOf(issuer);
    const { driver, config } = configure(objects.drivers, spec);
    if ('connect' in driver) return this.context.remotes.stateOf(key, { issuer, driver, config, secrets }, now);
    const opening = driver.open(config, {
      namespace,
      secrets,
      now,
      listRevoked: (name, signer, revocation) =>
        this.context.revocationLists.add({ namespace, name }, signer, revocation),
    });
    // Passing on a damaged ca.crt would take roots away from every Secret below, and with them the copies to repair it from.
    if ('signer' in opening && desired && !desired.paused && readCurrent(secrets[0]).altered) {
      const message = `Secret ${namespace}/${desired.spec.secretName} was changed by someone else. Waiting for Certificate ${keyOf(desired.metadata)} to repair it.`;
      return { blocker: { reason: 'CADamaged', message } };
    }
    // A CA that a Certificate is about to issue or renew is no cause for alarm.
    const coming = objects.writing(objects.caSecretOf(issuer) ?? '').size > 0;
    return 'blocker' in opening && coming ? { blocker: { ...opening.blocker, warning: false } } : opening;
  }

  #ledger(
    key: string,
    issuer: Resource,
    { secrets: [secret] }: Inputs,
    authority: Authority,
    memory: RootMemory,
  ): Entry['ledger'] {
    const { record } = readCurrent(secret);
    if (!secret || !record || authority.remote)
      return {
        longest: memory.longest ?? 0,
        raise: (longest) => this.#store(key, issuer, { ...memory, longest }, memory),
      };
    // What an intermediate signs ends with it, and its root has counted that.
    if (!isSelfSigned(authority.signer)) return undefined;
    const raise = (longest: number): Promise<void> =>
      this.context.objects.secrets.write(secret, withRecord(secret, { ...record, longest }));
    return { longest: record.longest ?? 0, raise };
  }

  async #store(key: string, issuer: Resource, memory: RootMemory, before: RootMemory | undefined): Promise<void> {
    const cache = this.context.objects.issuerCache(key);
    await cache.patch(issuer, { metadata: { annotations: { [annotations.roots]: stableJson(memory) } } });
    if (memory.since === undefined || memory.since === before?.since) return;
    const message = 'The CA has a new root. Every Secret below gets it first, and a new certificate after that.';
    this.context.events.record(cache.kind, issuer, { reason: 'CAReplaced', message });
  }

  #expire(key: string): void {
    const entry = this.#entries.get(key);
    if (entry) entry.at = Infinity;
    this.onStale(key);
  }
}

function fingerprintOf(authority: Authority | undefined): unknown {
  if (!authority) return undefined;
  const { signer, path, anchor, chain, roots, replacement, ...rest } = authority;
  const certs = [[signer, anchor], path, chain, roots, replacement?.former ?? []].map((list) =>
    list.map(({ fingerprint }) => fingerprint),
  );
  return [certs, rest, replacement?.since, replacement?.spread];
}
