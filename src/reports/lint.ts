/** What is wrong or unwise between manifests that are each valid. */
import { bundleSpec } from '../api/bundle.ts';
import { unmarked } from '../api/cert-manager.ts';
import { keystoreFormats } from '../api/keystores.ts';
import { kinds } from '../api/kinds.ts';
import { check, didYouMean, suggest, type Path } from '../api/problems.ts';
import { day, minute, parseDuration, roughly } from '../api/time.ts';
import { readAuthority } from '../core/ca/authority.ts';
import type { IssuerState } from '../core/certificate/input.ts';
import { renewalTime } from '../core/certificate/schedule.ts';
import { caSecretKeyOf, homeOf, issuerKeyOf, issuerKeysOf, secretKeyOf, specOf } from '../core/references.ts';
import type { Homes } from '../core/references.ts';
import { readDesired, type Desired } from '../core/request/desired.ts';
import { refusalOf } from '../core/request/request.ts';
import { readCurrent } from '../core/secret/current.ts';
import { expandTree } from '../features/trees/plan.ts';
import { acmeRefusal } from '../issuers/acme/selection.ts';
import { builtInDrivers, configure } from '../issuers/drivers.ts';
import { keyOf, refOf, type Kind, type Resource } from '../runtime/store.ts';
import { otherIssuer } from './explanation.ts';
import { shownKey } from './health.ts';
import { asOurs } from './reader.ts';

export interface Source {
  kind: Kind;
  object: Resource;
  valid: boolean;
  place: string;
  placeOf?: (path: Path) => string;
}

export interface Finding {
  place: string;
  /** What is `missing` may exist on the cluster. */
  level: 'error' | 'missing' | 'warning';
  message: string;
}

/** An object as the controllers see it: one that is declared, or one that a tree makes. */
interface Entry {
  kind: string;
  object: Resource;
  valid: boolean;
  placeOf(path: Path): string;
}

/** Apple's systems refuse a server's certificate that lasts longer. */
const longestLeaf = 825 * day;

function entriesOf({ kind: { kind, apiVersion }, object, valid, place, placeOf = () => place }: Source): Entry[] {
  const own = {
    kind,
    valid,
    object: asOurs({ ...object, apiVersion, kind }),
    placeOf: (path: Path) => placeOf(['spec', ...path]),
  };
  const { children = [], keyPairs = [] } = (kind === kinds.CertificateTree.kind && expandTree(object).value) || {};
  const made = (what: string, name: string, spec: unknown, at: Path): Entry => ({
    ...{ kind: what, valid, object: { metadata: { namespace: object.metadata.namespace, name }, spec } },
    placeOf: (path) => placeOf([...at, ...path]),
  });
  return [
    own,
    ...children.map((child) => made(child.kind.kind, child.name, child.spec, child.path)),
    ...keyPairs.map(({ secretName, path }) => made('Key pair', secretName, { secretName }, path)),
  ];
}

export class Lint {
  readonly findings: Finding[] = [];
  readonly #issuers = new Map<string, Entry>();
  readonly #declared = new Map<string, Entry>();
  /** By the key of the Secret. */
  readonly #writers = new Map<string, Entry>();

  constructor(
    sources: Source[],
    private readonly homes: Homes,
    private readonly now: number,
  ) {
    const entries = sources.flatMap(entriesOf);
    for (const entry of entries) this.#register(entry);
    for (const entry of entries.filter(({ valid }) => valid)) {
      if (entry.kind === kinds.Certificate.kind) this.#certificate(entry);
      else if (entry.kind === kinds.Bundle.kind) this.#bundle(entry);
      else if (entry.kind.endsWith('Issuer')) this.#issuer(entry);
    }
  }

  #say(entry: Entry, level: Finding['level'], path: Path, message: string): void {
    this.findings.push({ place: entry.placeOf(path), level, message: `${labelOf(entry)}: ${message}` });
  }

  #register(entry: Entry): void {
    const { kind, object } = entry;
    const id = `${kind} ${keyOf(object.metadata)}`;
    const twin = this.#declared.get(id);
    if (twin) return this.#say(entry, 'error', [], `It is also declared at ${twin.placeOf([])}. Rename one of them.`);
    this.#declared.set(id, entry);
    if (kind.endsWith('Issuer')) this.#issuers.set(keyOf(object.metadata), entry);
    const trust = kind.endsWith('Issuer') && specOf(object)?.trustSecretName;
    if (!trust && kind !== kinds.Certificate.kind && kind !== 'Key pair') return;
    const [field, key] = trust
      ? ['trustSecretName', keyOf({ namespace: homeOf(object, this.homes), name: trust })]
      : ['secretName', secretKeyOf(object)];
    const other = this.#writers.get(key);
    // A Certificate takes over from its namesake in the other group.
    if (!other) this.#writers.set(key, entry);
    else if (labelOf(other) !== labelOf(entry) && entry.valid)
      this.#say(
        entry,
        'error',
        [field],
        `spec.${field} "${refOf(key).name}" is also written by ${labelOf(other)}, at ${other.placeOf(['secretName'])}. Choose another.`,
      );
  }

  #hasSecret(key: string): boolean {
    return this.#writers.has(key) || this.#declared.has(`Secret ${key}`);
  }

  /** Credentials are seldom kept with the manifests. */
  #credential(entry: Entry, path: Path, key: string): void {
    if (!this.#hasSecret(key))
      this.#say(entry, 'warning', path, `Secret ${key} is not among these manifests. See that it exists.`);
  }

  #issuer(entry: Entry): void {
    const spec = specOf(entry.object);
    const key = caSecretKeyOf(entry.object, this.homes);
    if (!spec) return;
    const { driver, config } = configure(builtInDrivers, spec);
    // An account's key is made if it is missing.
    const made = spec.acme?.disableAccountKeyGeneration ? undefined : spec.acme?.privateKeySecretRef.name;
    for (const name of key ? [] : driver.secrets(config).filter((other) => other !== made))
      this.#credential(entry, [], keyOf({ namespace: homeOf(entry.object, this.homes), name }));
    if (!key) return;

    const [path, keeper, state] = [['ca', 'secretName'], this.#writers.get(key), this.#stateOf(entry.object)];
    const field = `spec.ca.secretName "${refOf(key).name}"`;
    if (!this.#hasSecret(key)) {
      const near = suggest(
        refOf(key).name,
        [...this.#writers.keys()]
          .map(refOf)
          .flatMap(({ namespace, name }) => (namespace === refOf(key).namespace ? [name] : [])),
      );
      this.#say(
        entry,
        'missing',
        path,
        `${field} is no Secret or Certificate's Secret in ${refOf(key).namespace ?? ''}. ${didYouMean(near) ?? 'Declare one.'}`,
      );
    } else if (keeper?.valid && !readDesired(keeper.object).value?.isCA)
      this.#say(
        entry,
        'error',
        path,
        `${field} is written by ${labelOf(keeper)}, which is not a CA. Set isCA: true there.`,
      );
    else if (!keeper && state.kind === 'unavailable') this.#say(entry, 'error', path, state.note.message);
  }

  /** As far as manifests can tell. A CA that a Certificate is yet to make is `unavailable`. */
  #stateOf(issuer: Resource): IssuerState {
    const key = caSecretKeyOf(issuer, this.homes);
    if (!key) return specOf(issuer)?.selfSigned ? { kind: 'self-signed' } : { kind: 'public', origin: '' };
    const read = readAuthority(readCurrent(this.#declared.get(`Secret ${key}`)?.object), key, this.now);
    return 'blocker' in read ? { kind: 'unavailable', note: read.blocker } : { kind: 'ca', authority: read.authority };
  }

  #keeperAbove({ object }: Entry): Entry | undefined {
    return this.#writers.get(caSecretKeyOf(this.#issuers.get(issuerKeyOf(object))?.object, this.homes) ?? '');
  }

  #certificate(entry: Entry): void {
    const { value: desired } = readDesired(entry.object);
    if (!desired) return;
    const {
      metadata: { namespace },
      spec,
    } = desired;
    for (const format of keystoreFormats) {
      const { create, passwordSecretRef: ref } = spec.keystores?.[format] ?? {};
      if (create && ref) this.#credential(entry, ['keystores', format], keyOf({ namespace, name: ref.name }));
    }
    const key = issuerKeyOf(entry.object);
    const issuer = this.#issuers.get(key)?.object;
    const state = issuer && this.#stateOf(issuer);
    this.#lifetimes(entry, desired, state);
    if (!issuer || !state) {
      const inReach = [...this.#issuers.keys()].filter((other) => (refOf(other).namespace ?? namespace) === namespace);
      const what = `${spec.issuerRef.kind ?? 'Issuer'} ${shownKey(refOf(key))}`;
      return this.#say(
        entry,
        'missing',
        ['issuerRef', 'name'],
        `spec.issuerRef names ${what}, which is not declared. ${otherIssuer(key, inReach) ?? 'Declare it, or correct the name.'}`,
      );
    }

    const above = new Set<Entry>();
    for (let keeper = this.#keeperAbove(entry); keeper && !above.has(keeper); keeper = this.#keeperAbove(keeper))
      above.add(keeper);
    if (above.has(entry))
      return this.#say(
        entry,
        'error',
        ['issuerRef'],
        'spec.issuerRef leads back to this Certificate, so nothing can sign it. Have a selfSigned issuer sign the root.',
      );
    const { policy, acme } = specOf(issuer) ?? {};
    // Without its CA, nothing can be said of the key that signs.
    const known =
      state.kind === 'ca' || state.kind === 'self-signed'
        ? desired
        : { ...desired, spec: { ...spec, signatureAlgorithm: undefined } };
    const refusal =
      refusalOf({ desired: known, current: readCurrent(undefined), issuer: state, policy }, desired.key)?.message ??
      (acme && acmeRefusal(acme.solvers ?? [], desired));
    const quoted = /"([^"]+)"/.exec(refusal ?? '')?.[1] ?? (refusal?.includes('duration') && spec.duration);
    const field = Object.entries(spec).find(
      ([name, value]) => quoted && !/^(secretName|issuerRef)$/.test(name) && JSON.stringify(value)?.includes(quoted),
    )?.[0];
    if (refusal) this.#say(entry, 'error', [field ?? 'issuerRef'], refusal);
  }

  #lifetimes(entry: Entry, desired: Desired, issuer: IssuerState | undefined): void {
    const warn = (field: string, message: string): void =>
      this.#say(entry, 'warning', [field], `spec.${field} ${message}`);
    const { spec, duration, isCA } = desired;
    const [asked, margin] = [parseDuration(spec.renewBefore), marginOf(desired)];
    if (margin === undefined) warn('renewal', 'is disabled, so it will expire. Remove the policy, or plan for that.');
    else if (asked && asked !== margin && asked > margin)
      warn(
        'renewBefore',
        `"${spec.renewBefore ?? ''}" leaves no time before a renewal, so the default is used. Make it shorter than the duration.`,
      );
    else if (margin < Math.min(duration / 20, 60 * minute))
      warn('renewBefore', `leaves only ${roughly(margin)} to get through an outage. Make it longer.`);
    if (!isCA && duration > longestLeaf && desired.names.some(({ type }) => type === 'dns'))
      warn(
        'duration',
        `is ${roughly(duration)}, and Apple's systems refuse a server's certificate of over 825d. Shorten it.`,
      );

    const keeper = this.#keeperAbove(entry);
    const ca = keeper && keeper !== entry ? readDesired(keeper.object).value : undefined;
    const least = ca && marginOf(ca);
    if (keeper && ca && least && duration > least) {
      const [how, what] =
        duration > ca.duration
          ? ['is always', `lasts ${roughly(ca.duration)}`]
          : ['may be', `renews with ${roughly(least)} left`];
      warn(
        'duration',
        `is ${roughly(duration)}, and its CA ${unmarked(ca.metadata.name)} ${what}, so it ${how} cut short. Shorten it, or give the CA more time.`,
      );
    } else if (!keeper && issuer?.kind === 'ca' && this.now + duration > issuer.authority.notAfter)
      warn(
        'duration',
        `is ${roughly(duration)}, and its CA ends in ${roughly(issuer.authority.notAfter - this.now)}, so it is cut short. Replace the CA.`,
      );
  }

  #bundle(entry: Entry): void {
    const home = this.homes.clusterResourceNamespace;
    for (const [index, { issuerRef, secret, configMap }] of (
      check(bundleSpec, entry.object.spec).value?.sources ?? []
    ).entries()) {
      const key = keyOf({ namespace: home, name: (issuerRef ?? secret ?? configMap)?.name ?? '' });
      const lacking =
        (issuerRef &&
          !issuerKeysOf(issuerRef, home).some((one) => this.#issuers.has(one)) &&
          `the issuer ${issuerRef.name}`) ??
        (secret?.name && !this.#hasSecret(key) && `Secret ${key}`) ??
        (configMap?.name && !this.#declared.has(`ConfigMap ${key}`) && `ConfigMap ${key}`);
      if (lacking)
        this.#say(
          entry,
          'missing',
          ['sources', index],
          `spec.sources[${index}] names ${lacking}, which is not declared. Declare it, or correct the name.`,
        );
    }
  }
}

const labelOf = ({ kind, object }: Entry): string => `${kind} ${shownKey(object.metadata)}`;

/** How long it has left when it is renewed. */
function marginOf(desired: Desired): number | undefined {
  const { renewal, ...spec } = desired.spec;
  const due = renewalTime(
    { ...desired, spec: { ...spec, renewal: { policy: renewal?.policy } } },
    { notBefore: 0, notAfter: desired.duration },
  );
  return due === undefined ? undefined : desired.duration - due;
}
