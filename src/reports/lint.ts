/** What is wrong or unwise between manifests that are each valid. */
import { bundleSpec, type BundleSource } from '../api/bundle.ts';
import type { KeyProviderSpec } from '../api/key-provider.ts';
import { keystoreFormats } from '../api/keystores.ts';
import { kinds } from '../api/kinds.ts';
import { check, describeProblem, describeProblems, didYouMean, suggest, type Path } from '../api/problems.ts';
import { day, minute, parseDuration, roughly } from '../api/time.ts';
import { asOurs } from '../compat/cert-manager/translate.ts';
import { isTrustBundle } from '../compat/trust-manager/translate.ts';
import { readAuthority } from '../core/ca/authority.ts';
import { chainWarning } from '../core/ca/upkeep.ts';
import type { IssuerState } from '../core/certificate/input.ts';
import { renewalTime } from '../core/certificate/schedule.ts';
import {
  caSecretKeyOf,
  homeOf,
  issuerRefOf,
  issuerRefsOf,
  otherGroup,
  providerRefOf,
  providerSpecOf,
  secretKeyOf,
  specOf,
  type Certificate,
  type Homes,
} from '../core/references.ts';
import { keyTypeOf, readDesired, type Desired } from '../core/request/desired.ts';
import { hashRefusal, onlyHashOf, providerRefusal } from '../core/request/provider-limits.ts';
import { refusalOf } from '../core/request/request.ts';
import { readCurrent } from '../core/secret/current.ts';
import { ifLocal } from '../core/secret/key-ref.ts';
import { ingressKinds } from '../features/ingresses/plan.ts';
import { probesOf } from '../features/probes/plan.ts';
import { expandTree } from '../features/trees/plan.ts';
import { credentialsOf } from '../issuance/key-providers.ts';
import { acmeRefusal } from '../issuers/acme/selection.ts';
import { builtInDrivers, configure } from '../issuers/drivers.ts';
import { describeRef, objectRef, RefMap, refTo, typed, type ApiObject } from '../runtime/refs.ts';
import { keyOf, refOf, type Kind, type Resource } from '../runtime/store.ts';
import { accessProblems } from '../stores/directory/access.ts';
import { otherIssuer } from './explanation.ts';
import { readIngress } from './lint-ingress.ts';

export interface Manifest {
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
  object: Certificate;
  valid: boolean;
  placeOf(path: Path): string;
  /** The Ingress or Gateway that makes it. */
  maker?: string;
}

const keyPair = 'Key pair';

/** Apple's systems refuse a server's certificate that lasts longer. */
const longestLeaf = 825 * day;

function entriesOf({ kind, object, valid, place, placeOf = () => place }: Manifest): Entry[] {
  const { children = [], keyPairs = [] } = (kind.kind === kinds.CertificateTree.kind && expandTree(object).value) || {};
  const entry = (one: ApiObject, at: Path): Entry => ({
    valid,
    object: one,
    placeOf: (path) => placeOf([...at, ...path]),
  });
  const made = (what: Kind, name: string, spec: unknown, at: Path): Entry =>
    entry(typed(what, { metadata: { namespace: object.metadata.namespace, name }, spec }), at);
  return [
    entry(asOurs(typed(kind, object)), ['spec']),
    ...children.map((child) => made(child.kind, child.name, child.spec, child.path)),
    ...keyPairs.map(({ secretName, path }) => made({ ...kind, kind: keyPair }, secretName, { secretName }, path)),
  ];
}

export class Lint {
  readonly findings: Finding[] = [];
  readonly #declared = new RefMap<Entry>();
  /** By the key of the Secret. */
  readonly #writers = new Map<string, Entry>();

  constructor(
    sources: Manifest[],
    private readonly homes: Homes,
    private readonly now: number,
  ) {
    for (const source of sources) if (!ingressKinds.includes(source.kind)) this.#access(source);
    const isIngress = ({ kind }: Manifest): boolean => ingressKinds.includes(kind);
    const entries = [
      ...sources.filter((source) => !isIngress(source)).flatMap(entriesOf),
      ...sources.filter(isIngress).flatMap((source) => this.#ingress(source)),
    ];
    for (const entry of entries) this.#register(entry);
    for (const entry of entries.filter(({ valid }) => valid)) {
      if (entry.object.kind === kinds.Certificate.kind) this.#certificate(entry);
      else if (entry.object.kind === kinds.Bundle.kind && !isTrustBundle(entry.object)) this.#bundle(entry);
      else if (entry.object.kind.endsWith('Issuer')) this.#issuer(entry);
      else if (entry.object.kind === kinds.KeyProvider.kind)
        for (const key of credentialsOf(entry.object)) this.#credential(entry, [], key);
    }
  }

  #say(entry: Entry, level: Finding['level'], path: Path, message: string): void {
    this.findings.push({
      place: entry.placeOf(path),
      level,
      message: `${entry.maker ? `${entry.maker}: its ` : ''}${labelOf(entry)}: ${message}`,
    });
  }

  #ingress({ kind, object, place, placeOf = () => place }: Manifest): Entry[] {
    const maker = describeRef(objectRef(kind, object.metadata));
    const { problems, certificates, issuerAt } = readIngress(object);
    for (const { path, level, message } of problems)
      this.findings.push({ place: placeOf(path), level, message: `${maker}: ${message}` });
    const at = ([field]: Path): string => placeOf(field === 'issuerRef' ? issuerAt : ['spec']);
    return certificates.map((made) => ({ object: made, valid: true, maker, placeOf: at }));
  }

  /** An owner that this machine lacks may exist where the folder is. */
  #access({ kind, object, place, placeOf = () => place }: Manifest): void {
    for (const problem of accessProblems(kind, object)) {
      const message = `${describeRef(objectRef(kind, object.metadata))}: ${describeProblem(problem)}`;
      this.findings.push({ place: placeOf(problem.path), level: problem.unknown ? 'missing' : 'error', message });
    }
  }

  #register(entry: Entry): void {
    const { object } = entry;
    const twin = this.#declared.get(refTo(object));
    if (twin && entry.maker) {
      const fault = `It is also ${twin.maker ? `made by ${twin.maker}` : 'declared'} at ${twin.placeOf([])}, and only one counts.`;
      return this.#say(entry, 'warning', [], `${fault} Remove the annotation, or choose another Secret.`);
    }
    if (twin) return this.#say(entry, 'error', [], `It is also declared at ${twin.placeOf([])}. Rename one of them.`);
    this.#declared.set(refTo(object), entry);
    const trust = object.kind.endsWith('Issuer') && specOf(object)?.trustSecretName;
    if (!trust && object.kind !== kinds.Certificate.kind && object.kind !== keyPair) return;
    const field = trust ? 'trustSecretName' : 'secretName';
    const key = trust ? keyOf({ namespace: homeOf(object, this.homes), name: trust }) : secretKeyOf(object);
    const other = this.#writers.get(key);
    if (!other) return void this.#writers.set(key, entry);
    // A Certificate takes over from its namesake in the other group.
    if (labelOf(other) === labelOf(entry) || !entry.valid) return;
    const fault = `is also written by ${labelOf(other)}, at ${other.placeOf(['secretName'])}`;
    this.#say(entry, 'error', [field], `spec.${field} "${refOf(key).name}" ${fault}. Choose another.`);
  }

  #find(kind: Kind, key: string): ApiObject | undefined {
    return this.#declared.get(objectRef(kind, refOf(key)))?.object;
  }

  #hasSecret(key: string): boolean {
    return this.#writers.has(key) || this.#find(kinds.Secret, key) !== undefined;
  }

  /** Credentials are seldom kept with the manifests. */
  #credential(entry: Entry, path: Path, key: string): void {
    if (!this.#hasSecret(key))
      this.#say(entry, 'warning', path, `Secret ${key} is not among these manifests. See that it exists.`);
  }

  #issuer(entry: Entry): void {
    const spec = specOf(entry.object);
    const key = caSecretKeyOf(entry.object, this.homes);
    if (key) this.#ca(entry, key);
    if (key || !spec) return;
    const { driver, config } = configure(builtInDrivers, spec);
    // An account's key is made if it is missing.
    const made = spec.acme?.disableAccountKeyGeneration ? undefined : spec.acme?.privateKeySecretRef.name;
    for (const name of driver.secrets(config).filter((other) => other !== made))
      this.#credential(entry, [], keyOf({ namespace: homeOf(entry.object, this.homes), name }));
  }

  #ca(entry: Entry, key: string): void {
    const { namespace = '', name } = refOf(key);
    const [path, keeper, state] = [['ca', 'secretName'], this.#writers.get(key), this.#stateOf(entry.object)];
    const field = `spec.ca.secretName "${name}"`;
    if (!this.#hasSecret(key)) {
      const written = [...this.#writers.keys()].map(refOf).filter((other) => other.namespace === namespace);
      const cure =
        didYouMean(
          suggest(
            name,
            written.map((other) => other.name),
          ),
        ) ?? 'Declare one.';
      this.#say(entry, 'missing', path, `${field} is no Secret or Certificate's Secret in ${namespace}. ${cure}`);
    } else if (keeper?.valid && !readDesired(keeper.object).value?.isCA) {
      const fault = `is written by ${labelOf(keeper)}, which is not a CA`;
      this.#say(entry, 'error', path, `${field} ${fault}. Set isCA: true there.`);
    } else if (!keeper && state.kind === 'unavailable') this.#say(entry, 'error', path, state.blocker.message);
    const rootless = !keeper && state.kind === 'ca' && chainWarning(state.authority);
    if (rootless) this.#say(entry, 'warning', path, rootless.message);
  }

  /** As far as manifests can tell. A CA that a Certificate is yet to make is `unavailable`. */
  #stateOf(issuer: ApiObject): IssuerState {
    const key = caSecretKeyOf(issuer, this.homes);
    if (!key) return specOf(issuer)?.selfSigned ? { kind: 'self-signed' } : { kind: 'public', origin: '' };
    const read = readAuthority(readCurrent(this.#find(kinds.Secret, key)), key, { now: this.now });
    return 'blocker' in read ? { kind: 'unavailable', ...read } : { kind: 'ca', ...read };
  }

  #keeperAbove({ object }: Entry): Entry | undefined {
    return this.#writers.get(caSecretKeyOf(this.#declared.get(issuerRefOf(object))?.object, this.homes) ?? '');
  }

  #certificate(entry: Entry): void {
    const { value: desired } = readDesired(entry.object);
    if (!desired) return;
    const { namespace } = desired.metadata;
    const { problems } = probesOf(entry.object);
    if (problems) this.#say(entry, 'error', [], describeProblems(problems));
    for (const format of keystoreFormats) {
      const { create, passwordSecretRef: ref } = desired.spec.keystores?.[format] ?? {};
      if (create && ref) this.#credential(entry, ['keystores', format], keyOf({ namespace, name: ref.name }));
    }
    const ref = issuerRefOf(entry.object);
    const issuer = this.#declared.get(ref)?.object;
    const state = issuer && this.#stateOf(issuer);
    this.#lifetimes(entry, desired, state);
    this.#provider(entry, desired, issuer);
    if (desired.external) return;
    if (!issuer || !state) {
      const known = [...this.#declared].map(([other]) => other).filter(({ kind }) => kind.endsWith('Issuer'));
      const inReach = known.filter((other) => (other.namespace ?? namespace) === namespace);
      const cure = otherIssuer(ref, inReach, entry.maker !== undefined) ?? 'Declare it, or correct the name.';
      const message = `spec.issuerRef names ${describeRef(ref)}, which is not declared. ${cure}`;
      return this.#say(entry, 'missing', ['issuerRef', 'name'], message);
    }

    const above = new Set<Entry>();
    for (let keeper = this.#keeperAbove(entry); keeper && !above.has(keeper); keeper = this.#keeperAbove(keeper))
      above.add(keeper);
    const refusal = above.has(entry) ? cycle : refusalBy(issuer, state, desired);
    if (refusal) this.#say(entry, 'error', [fieldIn(refusal, desired) ?? 'issuerRef'], refusal);
  }

  #providerOf(object: Certificate | undefined): KeyProviderSpec | undefined {
    const ref = object && providerRefOf(object);
    return ref && providerSpecOf(this.#find(kinds.KeyProvider, keyOf(ref)));
  }

  #provider(entry: Entry, desired: Desired, issuer: ApiObject | undefined): void {
    const [ref, path] = [providerRefOf(desired), ['privateKey', 'providerRef']];
    if (ref && !this.#find(kinds.KeyProvider, keyOf(ref))) {
      const known = [...this.#declared].flatMap(([{ kind, namespace, name }]) =>
        kind === kinds.KeyProvider.kind && namespace === ref.namespace ? [name] : [],
      );
      const cure = didYouMean(suggest(ref.name, known)) ?? 'Declare it in that namespace, or correct the name.';
      this.#say(
        entry,
        'missing',
        path,
        `spec.privateKey.providerRef names KeyProvider ${keyOf(ref)}, which is not declared. ${cure}`,
      );
    }
    if (ref && ifLocal(readCurrent(this.#find(kinds.Secret, secretKeyOf(desired))).key)) {
      const fault = `Secret ${secretKeyOf(desired)} is declared with a private key, which no provider protects`;
      this.#say(entry, 'warning', path, `${fault}. Remove that manifest once the key has moved.`);
    }
    const own = this.#providerOf(entry.object);
    const refusal = own && providerRefusal(own, desired, desired.external || (!!issuer && !specOf(issuer)?.ca));
    if (refusal)
      this.#say(entry, 'error', [refusal.startsWith('spec.privateKey') ? 'privateKey' : 'signatureAlgorithm'], refusal);
    const keeper = this.#keeperAbove(entry)?.object;
    const only = onlyHashOf(this.#providerOf(keeper), keyTypeOf(keeper?.spec?.privateKey));
    const unable = only && hashRefusal(desired.spec.signatureAlgorithm, only, 'the key of its CA');
    if (unable) this.#say(entry, 'error', ['signatureAlgorithm'], unable);
  }

  #lifetimes(entry: Entry, desired: Desired, issuer: IssuerState | undefined): void {
    const warn = (field: string, fault: string, cure: string): void =>
      this.#say(entry, 'warning', [field], `spec.${field} ${fault}. ${cure}.`);
    const { spec, duration, isCA } = desired;
    const [asked, margin] = [parseDuration(spec.renewBefore), marginOf(desired)];
    if (margin === undefined) warn('renewal', 'is disabled, so it will expire', 'Remove the policy, or plan for that');
    else if (asked && asked > margin) {
      const fault = `"${spec.renewBefore ?? ''}" leaves no time before a renewal, so the default is used`;
      warn('renewBefore', fault, 'Make it shorter than the duration');
    } else if (margin < Math.min(duration / 20, 60 * minute))
      warn('renewBefore', `leaves only ${roughly(margin)} to get through an outage`, 'Make it longer');

    const tooLong = (fault: string, cure: string): void =>
      warn('duration', `is ${roughly(duration)}, and ${fault}`, cure);
    if (!isCA && duration > longestLeaf && desired.names.some(({ type }) => type === 'dns'))
      tooLong("Apple's systems refuse a server's certificate of over 825d", 'Shorten it');
    const keeper = this.#keeperAbove(entry);
    const left = !keeper && issuer?.kind === 'ca' ? issuer.authority.notAfter - this.now : Infinity;
    if (duration > left) tooLong(`its CA ends in ${roughly(left)}, so it is cut short`, 'Replace the CA');
    const ca = keeper && keeper !== entry ? readDesired(keeper.object).value : undefined;
    const least = ca && marginOf(ca);
    if (!ca || !least || duration <= least) return;
    const fault =
      duration > ca.duration
        ? `lasts ${roughly(ca.duration)}, so it is always`
        : `renews with ${roughly(least)} left, so it may be`;
    tooLong(`its CA ${ca.metadata.name} ${fault} cut short`, 'Shorten it, or give the CA more time');
  }

  #bundle(entry: Entry): void {
    for (const [index, source] of (check(bundleSpec, entry.object.spec).value?.sources ?? []).entries()) {
      const lacking = this.#lacking(source);
      const issuers = source.issuerRef ? issuerRefsOf(source.issuerRef, this.homes) : [];
      const hint = otherGroup(issuers, (ref) => this.#declared.get(ref));
      const fault = `names ${lacking ?? ''}, which is not declared. Declare it, or correct the name.${hint}`;
      if (lacking) this.#say(entry, 'missing', ['sources', index], `spec.sources[${index}] ${fault}`);
    }
  }

  #lacking({ issuerRef, secret, configMap }: BundleSource): string | undefined {
    const key = keyOf({ namespace: this.homes.clusterResourceNamespace, name: (secret ?? configMap)?.name ?? '' });
    if (issuerRef && !issuerRefsOf(issuerRef, this.homes).some((ref) => this.#declared.get(ref)))
      return `the issuer ${issuerRef.name}`;
    if (secret?.name && !this.#hasSecret(key)) return `Secret ${key}`;
    return configMap?.name && !this.#find(kinds.ConfigMap, key) ? `ConfigMap ${key}` : undefined;
  }
}

const labelOf = ({ object }: Entry): string => describeRef(refTo(object));

const cycle =
  'spec.issuerRef leads back to this Certificate, so nothing can sign it. Have a selfSigned issuer sign the root.';

function refusalBy(issuer: Resource, state: IssuerState, desired: Desired): string | undefined {
  const { policy, acme, podCertificates } = specOf(issuer) ?? {};
  // Without its CA, nothing can be said of the key that signs.
  const knowsKey = state.kind === 'ca' || state.kind === 'self-signed';
  const known = knowsKey ? desired : { ...desired, spec: { ...desired.spec, signatureAlgorithm: undefined } };
  const rules = { policy, trustDomain: podCertificates?.trustDomain };
  const refusal = refusalOf({ desired: known, current: readCurrent(undefined), issuer: state, ...rules }, desired.key);
  return refusal?.message ?? (acme && acmeRefusal(acme.solvers ?? [], desired));
}

/** The field that holds what a refusal quotes. */
function fieldIn(refusal: string, { spec }: Desired): string | undefined {
  if (refusal.includes('policy.keys')) return spec.privateKey && 'privateKey';
  if (refusal.includes('policy.usages')) return spec.usages && 'usages';
  const quoted = /"([^"]+)"/.exec(refusal)?.[1] ?? (refusal.includes('duration') && spec.duration);
  const fields = Object.entries(spec).filter(([name]) => name !== 'secretName' && name !== 'issuerRef');
  return fields.find(([, value]) => quoted && JSON.stringify(value)?.includes(quoted))?.[0];
}

/** How long it has left when it is renewed. */
function marginOf(desired: Desired): number | undefined {
  const spec = { ...desired.spec, renewal: { policy: desired.spec.renewal?.policy } };
  const due = renewalTime({ ...desired, spec }, { notBefore: 0, notAfter: desired.duration });
  return due === undefined ? undefined : desired.duration - due;
}
