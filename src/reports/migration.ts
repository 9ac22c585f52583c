/** What `migrate` says of cert-manager's objects, and what it makes of them. */
import { annotations } from '../api/annotations.ts';
import { certManager, certManagerHome, certManagerKinds, webhookLabel } from '../api/cert-manager.ts';
import type { IssuerSpec } from '../api/issuer.ts';
import { group, kinds } from '../api/kinds.ts';
import { describeProblems } from '../api/problems.ts';
import { trustBundleKind, trustManager, trustManagerHome } from '../api/trust-manager.ts';
import { signerNames } from '../cluster/cert-manager/requests.ts';
import { certManagerDialect } from '../compat/cert-manager/dialect.ts';
import { describeUnknown, differencesOf, readFlags, unknownKeys } from '../compat/cert-manager/differences.ts';
import { asOurs, issuerSpecOf } from '../compat/cert-manager/translate.ts';
import { isTrustBundle, readBundle, type TrustSettings } from '../compat/trust-manager/translate.ts';
import { readAuthority } from '../core/ca/authority.ts';
import { externalState, heldIn } from '../core/ca/external.ts';
import { decide } from '../core/certificate/decide.ts';
import type { IssuerState } from '../core/certificate/input.ts';
import { isExternal, issuerRefOf, type Certificate } from '../core/references.ts';
import { readDesired, type Desired } from '../core/request/desired.ts';
import { readCurrent, type Secret } from '../core/secret/current.ts';
import { ifLocal } from '../core/secret/key-ref.ts';
import { validate } from '../features/validate.ts';
import { solverLack } from '../issuers/acme/selection.ts';
import { typed, type ObjectRef } from '../runtime/refs.ts';
import { keyOf, type Fields, type Resource } from '../runtime/store.ts';
import type { Stage } from './rehearsal.ts';
import { judgeUnrendered } from './unrendered.ts';

/** Each object has its `apiVersion` and `kind`. */
export type Inventory = Stage;

export interface Finding {
  object: Resource;
  support: 'served' | 'differs' | 'not served';
  remarks: string[];
  /** Why it would be issued at once. */
  reissue?: string;
}

const kindOf = (object: Resource): string => String(object.kind);
const isOfTheirs = ({ apiVersion }: Resource): boolean =>
  [certManager, trustManager].some((one) => String(apiVersion).startsWith(`${one}/`));
const keyIn = ({ kind, metadata: { name, namespace = 'default' } }: Resource): string =>
  /^(ClusterIssuer|CustomResourceDefinition|APIService|Namespace|Bundle|CertificateRequestPolicy|.*WebhookConfiguration)$/.test(
    String(kind),
  )
    ? name
    : keyOf({ namespace, name });
export const labelOf = (object: Resource): string => `${kindOf(object)} ${keyIn(object)}`;

export class Migration {
  readonly #byLabel: Map<string, Resource>;
  readonly #rehearsed: Map<string, Resource>;
  readonly findings: Finding[];

  /** `rehearsed` are the Certificates as the annotations of Ingresses would leave them. */
  constructor(
    private readonly inventory: Inventory,
    rehearsed: Resource[] = [],
  ) {
    this.#rehearsed = new Map(rehearsed.map((object) => [labelOf(object), object]));
    const { objects } = inventory;
    this.#byLabel = new Map(
      objects
        .filter((object) => isOfTheirs(object) || object.kind === 'Secret')
        .map((object) => [labelOf(object), object]),
    );
    this.findings = objects
      .filter((object) => isOfTheirs(object) && object.kind !== 'CertificateRequest')
      .map((object) => this.#judge(object));
  }

  /** What Perennial's account has to be granted, because the charts of other projects grant it to cert-manager's alone. */
  get rights(): string[] {
    const { objects, signers = new Map<string, string>() } = this.inventory;
    const refused = new Set(
      this.findings.flatMap(({ object, support }) => (support === 'not served' ? labelOf(object) : [])),
    );
    const requesters = [...objects, ...this.#rehearsed.values()].filter(
      (one) => one.kind !== 'CertificateRequestPolicy' && !refused.has(labelOf(one)),
    );
    const refs = requesters.map((object) => issuerRefOf(object)).filter(isExternal);
    const approvals = refs
      .filter((ref) => !this.#lacksKind(ref))
      .map((ref) => {
        const name = signers.get(`${ref.kind}.${ref.group}`) ?? signerNames(ref)[0];
        return `"approve" on signers.${certManager} for ${name}, or another approver (chart: certManager.approveSignerNames).`;
      });
    const solvers = objects.flatMap(({ spec }) => (spec as Partial<IssuerSpec> | undefined)?.acme?.solvers ?? []);
    const webhooks = solvers.flatMap((solver) => {
      const { groupName, solverName } =
        (solver as { dns01?: { webhook?: Partial<Record<string, string>> } } | null)?.dns01?.webhook ?? {};
      return groupName && solverName
        ? [`"create" on ${solverName} in ${groupName}, cluster-wide (chart: dns01Webhooks).`]
        : [];
    });
    return [...new Set([...approvals, ...webhooks])];
  }

  /** What would go wrong when cert-manager is removed. */
  get hazards(): string[] {
    return this.inventory.objects.flatMap((object) => {
      const hazard = hazardIn(object);
      return hazard ? [`${labelOf(object)}: ${hazard}`] : [];
    });
  }

  /** Annotations and labels that the table lacks, on objects whose findings do not say so. */
  get unknown(): string[] {
    return this.inventory.objects.flatMap((object) => {
      const keys = isOfTheirs(object) && object.kind !== 'CertificateRequest' ? [] : unknownKeys(object.metadata);
      return keys.length > 0 ? [`${labelOf(object)}: ${describeUnknown(keys)}`] : [];
    });
  }

  /** What cert-manager would not carry on, after a move back. */
  get rotations(): string[] {
    return this.inventory.objects.flatMap((object) => {
      const { staged, former } = (object.kind === 'Secret' && readCurrent(object).record) || {};
      if (!staged && !former?.length) return [];
      const step = staged ? 'is staged' : 'waits for its old root to retire';
      const risk = 'cert-manager would drop the other roots from each ca.crt at its next renewal.';
      return [`${labelOf(object)}: A rotation ${step}. ${risk}`];
    });
  }

  /** The same object in our group. Nothing, if it is not served or something else makes it. */
  converted({ object, support }: Finding): Fields | undefined {
    if (support === 'not served' || object.metadata.ownerReferences?.some(({ controller }) => controller))
      return undefined;
    const kind = kindOf(object);
    const { name, namespace, labels, annotations: all = {} } = object.metadata;
    const dropped = ['kubectl.kubernetes.io/last-applied-configuration', annotations.policy];
    const notes = Object.entries(all).filter(([note]) => !dropped.includes(note));
    const metadata = {
      name,
      namespace: kind === 'ClusterIssuer' || isTrustBundle(object) ? undefined : namespace,
      labels,
      annotations: notes.length > 0 ? Object.fromEntries(notes) : undefined,
    };
    if (isTrustBundle(object)) {
      const { value: spec } = readBundle(object);
      const useCACertsOnly = this.inventory.trustManager?.onlyCAs || undefined;
      const { apiVersion } = kinds.Bundle;
      return (
        (spec?.target.configMap ?? spec?.target.secret) && {
          apiVersion,
          kind,
          metadata,
          spec: { ...spec, useCACertsOnly },
        }
      );
    }
    const spec = asOurs(typed({ apiVersion: certManagerDialect.apiVersion, kind }, object)).spec as Fields;
    if (kind === kinds.Certificate.kind) {
      const { group: written, ...ref } = spec.issuerRef as Fields;
      const issuer = written === certManager && this.findings.find((found) => found.object === this.#issuerOf(object));
      // An issuer that stays behind has to be named by its group.
      spec.issuerRef = written === group || (issuer && this.converted(issuer)) ? ref : { ...ref, group: written };
      const key = readCurrent(this.#secret(namespace, String(spec.secretName))).key;
      spec.privateKey = {
        encoding: ifLocal(key)?.pem.includes('BEGIN PRIVATE KEY') ? 'PKCS8' : 'PKCS1',
        ...(spec.privateKey as Fields),
      };
    }
    return { apiVersion: kinds.Certificate.apiVersion, kind, metadata, spec };
  }

  #secret(namespace = 'default', name: string): Secret | undefined {
    return this.#byLabel.get(`Secret ${namespace}/${name}`);
  }

  #issuerOf({ metadata: { namespace }, spec }: Resource): Resource | undefined {
    const { name = '', kind, group: written } = (spec as Certificate['spec'])?.issuerRef ?? {};
    return written === group || isExternal({ group: written })
      ? undefined
      : this.#byLabel.get(labelOf({ kind: kind || 'Issuer', metadata: { namespace, name } }));
  }

  #judge(object: Resource): Finding {
    const kind = [...Object.values(certManagerKinds), trustBundleKind].find(
      (known) => known.kind === object.kind && known.apiVersion === object.apiVersion,
    );
    const refuse = (remark: string): Finding => ({ object, support: 'not served', remarks: [remark] });
    if (!kind)
      return refuse(
        `${kindOf(object)} in ${String(object.apiVersion)} is not served. Only the kinds of cert-manager.io/v1 and ${trustBundleKind.apiVersion} are.`,
      );
    const problems = validate(kind, object);
    if (problems.length > 0 && !this.inventory.complete) {
      const unrendered = judgeUnrendered(object, problems);
      if (unrendered) return { object, ...unrendered };
    }
    if (problems.length > 0) return refuse(describeProblems(problems));
    const answer = (remarks: string[], reissue?: string): Finding => ({
      object,
      remarks,
      reissue,
      support: remarks.length > 0 ? 'differs' : 'served',
    });
    if (kind !== certManagerKinds.Certificate) return answer(differencesOf(object, true));

    const metadata = { namespace: 'default', ...object.metadata };
    const { spec } = this.#rehearsed.get(labelOf(object)) ?? object;
    const { value: desired } = readDesired(asOurs(typed(kind, { ...object, metadata, spec })));
    const issuer = this.#issuerOf(object);
    if (!desired) return answer([]);
    const ref = issuerRefOf(object);
    if (isExternal(ref) && this.#lacksKind(ref))
      return refuse(
        `The cluster has no kind ${ref.kind} in ${ref.group}. Install that issuer, or correct spec.issuerRef.`,
      );
    if (issuer && this.#judge(issuer).support === 'not served')
      return refuse(`Its issuer, ${labelOf(issuer)}, is not served.`);
    const lack = issuer && solverLack((issuerSpecOf(issuer) as IssuerSpec).acme?.solvers ?? [], desired);
    if (lack) return refuse(lack);
    return answer(differencesOf(object, true), this.#reissue(desired, issuer));
  }

  #lacksKind({ kind, group: its }: ObjectRef): boolean {
    const { signers } = this.inventory;
    return !!signers?.size && !signers.has(`${kind}.${its}`);
  }

  /** By the operator's own decision. */
  #reissue(desired: Desired, issuer: Resource | undefined): string | undefined {
    const { now, home, complete } = this.inventory;
    const secret = this.#secret(desired.metadata.namespace, desired.spec.secretName);
    if (!secret && !complete) return undefined;
    const { selfSigned, acme, ca } = (issuer?.spec ?? {}) as IssuerSpec;
    const caSecret =
      ca && this.#secret(issuer?.kind === 'ClusterIssuer' ? home : desired.metadata.namespace, ca.secretName);
    const read = caSecret && readAuthority(readCurrent(caSecret), '', { now });
    const current = readCurrent(secret);
    let state: IssuerState = { kind: 'unavailable', blocker: { reason: 'IssuerNotReady', message: '' } };
    if (selfSigned) state = { kind: 'self-signed' };
    else if (acme) state = { kind: 'public', origin: current.record?.origin ?? '' };
    else if (desired.external)
      state = externalState(heldIn(current, desired.issuer), undefined, current.record?.origin ?? '', { now });
    else if (read && 'authority' in read) state = { kind: 'ca', authority: read.authority };
    const dependants = {
      depth: () => 0,
      longest: () => 0,
      laggards: () => [],
      find: () => undefined,
      copies: () => [],
      witnesses: () => [],
      mirrors: () => [],
    };
    const blocker = { reason: 'Paused', message: '' } as const;
    const decision = decide({ desired, current, issuer: state, dependants, revision: 0, now }, { writing: blocker });
    // Without its issuer, nothing can be said of a chain.
    return decision.action === 'wait'
      ? decision.causes.find(({ reason }) => state.kind !== 'unavailable' || reason !== 'ChainBroken')?.message
      : undefined;
  }
}

const approverCure =
  'Certificates would pass approver-policy by. Start Perennial with --request-approval and --approve-requests=false, and bind "use" on its policies to Perennial\'s account.';

export const programOf = ({ metadata: { labels = {} } }: Resource): string =>
  labels['app.kubernetes.io/name'] ?? labels.app ?? '';

/** Those of cert-manager's controller or injector or of trust-manager, if this is its Deployment. */
export function flagsOf({ kind, metadata, spec }: Resource): Map<string, string> | undefined {
  const isTheirs = ['cert-manager', 'cainjector', 'trust-manager'].includes(programOf({ metadata }));
  const { containers } =
    (spec as { template?: { spec?: { containers?: { args?: unknown[] }[] } } } | undefined)?.template?.spec ?? {};
  const args = (containers?.[0]?.args ?? []).map((arg) =>
    String(arg).replace('$(POD_NAMESPACE)', metadata.namespace ?? certManagerHome),
  );
  return kind === 'Deployment' && isTheirs ? readFlags(args) : undefined;
}

/** From the flags of trust-manager, if its Deployment is among the objects. */
export function trustSettingsIn(objects: Resource[], namespace?: string): TrustSettings {
  const flags = objects.flatMap((object) => (programOf(object) === 'trust-manager' && flagsOf(object)) || [])[0];
  return {
    namespace: namespace ?? flags?.get('--trust-namespace') ?? trustManagerHome,
    dropExpired: flags?.get('--filter-expired-certificates') === 'true',
    onlyCAs: flags?.get('--filter-non-ca-certs') === 'true',
    targetNamespaces: flags?.get('--target-namespaces')?.split(','),
  };
}

function hazardIn({ kind, metadata, webhooks }: Resource): string | undefined {
  if (metadata.labels?.[webhookLabel]) return undefined;
  if (kind === 'CertificateRequestPolicy' || metadata.name === `certificaterequestpolicies.policy.${certManager}`)
    return approverCure;

  const { name, labels = {}, annotations: notes = {}, ownerReferences = [] } = metadata;
  if (
    Array.isArray(webhooks) &&
    (webhooks as Fields[]).some((webhook) => [`webhook.${certManager}`, trustManager].includes(String(webhook.name)))
  )
    return 'It fails closed. Delete it when its server stops, or nobody can write these objects.';
  if (kind === 'Secret' && ownerReferences.some(({ apiVersion }) => apiVersion.startsWith(`${certManager}/`)))
    return 'Its Certificate owns it, so deleting that or its CRD deletes the key. Remove the owner reference.';
  if (
    kind !== 'CustomResourceDefinition' ||
    !/^(certificates|certificaterequests|issuers|clusterissuers|bundles\.trust)\.cert-manager\.io$/.test(name)
  )
    return undefined;
  const helm =
    (notes['meta.helm.sh/release-name'] ?? labels['app.kubernetes.io/managed-by'] === 'Helm') &&
    notes['helm.sh/resource-policy'] !== 'keep';
  if (helm) return 'Helm would delete it, and every object of its kind. Set crds.keep=true in the release first.';
  const argo =
    notes['argocd.argoproj.io/tracking-id'] ??
    labels['argocd.argoproj.io/instance'] ??
    (notes['meta.helm.sh/release-name'] ? undefined : labels['app.kubernetes.io/instance']);
  const options = notes['argocd.argoproj.io/sync-options'] ?? '';
  return argo && !(options.includes('Prune=false') && options.includes('Delete=false'))
    ? 'Argo CD may prune it, and every object of its kind. Annotate it with argocd.argoproj.io/sync-options: Prune=false,Delete=false.'
    : undefined;
}
