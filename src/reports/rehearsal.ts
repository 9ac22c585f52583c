/** Runs the real controllers on a copy of the objects, in memory, and notes every write that a takeover would make. */
import { randomUUID } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { annotations } from '../api/annotations.ts';
import { certManager, certManagerKinds } from '../api/cert-manager.ts';
import type { IssuerSpec } from '../api/issuer.ts';
import { group, kinds } from '../api/kinds.ts';
import { trustBundleKind } from '../api/trust-manager.ts';
import { asOurs } from '../compat/cert-manager/translate.ts';
import { isTrustBundle, type TrustSettings } from '../compat/trust-manager/translate.ts';
import { isExternal, issuerRefOf, kindOf, secretKeyOf } from '../core/references.ts';
import { holderIn } from '../core/secret/claim.ts';
import type { Secret } from '../core/secret/current.ts';
import { fileText, readCurrent } from '../core/secret/current.ts';
import { base64 } from '../core/secret/render.ts';
import { conditionOf } from '../core/status/conditions.ts';
import { ingressKinds, type DefaultIssuer } from '../features/ingresses/plan.ts';
import { injectables } from '../features/injection/injectables.ts';
import { createOperator } from '../operator.ts';
import { eventKind } from '../runtime/events.ts';
import { applyPatch, isFields } from '../runtime/merge-patch.ts';
import { describeRef, groupOf, refTo, typed, type ApiObject } from '../runtime/refs.ts';
import { refOf, type Kind, type Resource } from '../runtime/store.ts';
import { VirtualClock } from '../runtime/virtual-clock.ts';
import { idOf, MemoryStore, type Commit } from '../stores/memory/memory-store.ts';
import { rootChanges, type RootChanges } from './bundle-changes.ts';
import { standInProvider, standIns, thriftyKeys } from './stand-ins.ts';

export interface Stage {
  objects: Resource[];
  /** Whether a Secret that is not among them is known not to exist. */
  complete: boolean;
  /** Where the Secrets of their ClusterIssuers are. */
  home: string;
  now: number;
  apiServerCa?: string;
  defaultIssuer?: DefaultIssuer;
  trustManager?: TrustSettings;
  /** By `KIND.GROUP` of an external issuer: the name that covers all its signers, if the cluster tells. */
  signers?: Map<string, string>;
}

export interface Change {
  object: ApiObject;
  /** Nothing, if it only gets a status, or labels and annotations of Perennial's own. */
  what?: string;
  /** It takes away a key or a Certificate that cert-manager would have left. */
  loses?: boolean;
}

export interface Rehearsal {
  changes: Change[];
  /** Each starts with its object. */
  warnings: string[];
  /** Something that is Ready would not be. */
  breaks: boolean;
  roots: RootChanges[];
  /** cert-manager's Certificates as they would be then. */
  certificates: Resource[];
}

const rehearsed = [kinds, certManagerKinds].flatMap(({ Certificate, Issuer, ClusterIssuer }): Kind[] => [
  Certificate,
  Issuer,
  ClusterIssuer,
]);
const staged = [
  ...rehearsed,
  kinds.Secret,
  kinds.KeyProvider,
  ...[kinds.ConfigMap, kinds.Namespace, trustBundleKind],
  certManagerKinds.CertificateRequest,
  ...ingressKinds,
  ...injectables.map(({ kind }) => kind),
];
const spared = 'rehearsal/spared';

class Copy extends MemoryStore {
  /** The first and the last version of each object that was written. */
  readonly written = new Map<string, Commit>();

  /** As it is, with its uid, its status and its owners. */
  seed(kind: Kind, object: Resource): void {
    const { uid = randomUUID(), generation = 1 } = object.metadata;
    this.announce({ kind, after: { ...object, metadata: { ...object.metadata, uid, generation } } });
  }

  override async create(kind: Kind, object: Resource): Promise<Resource> {
    return kind === eventKind ? object : super.create(kind, object);
  }

  protected override commit(commit: Commit): void {
    const { kind, before, after } = commit;
    const id = idOf(kind, (after ?? before)?.metadata ?? { name: '' });
    this.written.set(id, { ...(this.written.get(id) ?? commit), after });
    // An owner that is not in the copy is not gone.
    this.announce(commit);
  }
}

const differing = (a: unknown, b: unknown): string[] => {
  const [was, is] = [isFields(a) ? a : {}, isFields(b) ? b : {}];
  return Object.keys({ ...was, ...is }).filter((field) => !isDeepStrictEqual(was[field], is[field]));
};

function changeOf({ kind, before, after }: Commit): Change[] {
  const found = after ?? before;
  if (!found) return [];
  const object = typed(kind, found);
  if (!before) return [{ object, what: 'is created' }];
  if (!after) return [{ object, what: 'is deleted', loses: kind.kind === kinds.Certificate.kind }];
  const marks = (['labels', 'annotations'] as const).flatMap((part) =>
    differing(before.metadata[part], after.metadata[part]),
  );
  const parts = [
    ...differing(before.data, after.data),
    ...differing(before.binaryData, after.binaryData),
    ...differing(before.spec, after.spec).map((field) => `spec.${field}`),
    ...(isDeepStrictEqual(before.webhooks, after.webhooks) ? [] : ['caBundle']),
    ...marks.filter((key) => !key.startsWith(`${group}/`)),
  ];
  const isForeign = !before.metadata.annotations?.[`${certManager}/certificate-name`] && !holderIn(before);
  const loses = isForeign && parts.includes('tls.key') && !!(before as Secret).data?.['tls.key'];
  return [{ object, loses, what: parts.length > 0 ? `gets another ${parts.join(', ')}` : undefined }];
}

/** What a stand-in for a server cannot judge, or what has a Secret that is not known, is left as it is. */
async function prepare(store: Copy, { objects, complete }: Stage): Promise<void> {
  const placed = objects.flatMap((object): { kind: Kind; object: Resource }[] => {
    const kind = staged.find((one) => one.kind === object.kind && one.apiVersion === object.apiVersion);
    const namespace = kind?.namespaced ? (object.metadata.namespace ?? 'default') : undefined;
    return kind ? [{ kind, object: { ...object, metadata: { ...object.metadata, namespace } } }] : [];
  });
  for (const { kind, object } of placed) store.seed(kind, object);
  for (const { kind, object } of placed.filter((one) => one.kind.kind === kinds.Certificate.kind)) {
    const secret: Secret | undefined = await store.get(kinds.Secret, refOf(secretKeyOf(object)));
    const { record, chain } = readCurrent(secret);
    const issuerRef = issuerRefOf(asOurs(typed(kind, object)));
    const issuer = isExternal(issuerRef) ? undefined : await store.get(kindOf(issuerRef), issuerRef);
    const { ca, selfSigned, vault } = (issuer?.spec ?? {}) as IssuerSpec;
    const isAsking = isExternal(issuerRef) && (!secret || conditionOf(object, 'Issuing')?.status === 'True');
    if (isAsking || (secret ? record && !ca && !selfSigned : !complete))
      store.seed(
        kind,
        applyPatch(object, {
          metadata: { annotations: { [annotations.paused]: 'true', [spared]: 'true' } },
        }) as Resource,
      );
    // The stand-in for Vault knows no root, and so wants to see the signer in the chain.
    else if (secret && vault && chain.length === 0)
      store.seed(kinds.Secret, {
        ...secret,
        data: { ...secret.data, 'tls.crt': base64(`${fileText(secret, 'tls.crt')}\n${fileText(secret, 'ca.crt')}`) },
      });
  }
}

export async function rehearse(stage: Stage): Promise<Rehearsal> {
  const { now, home, complete, apiServerCa, defaultIssuer } = stage;
  const clock = new VirtualClock(now);
  const store = new Copy(clock);
  await prepare(store, stage);
  const warnings: string[] = [];
  const operator = createOperator({
    ...{ store, clock, apiServerCa, defaultIssuer, certManagerResourceNamespace: home, certManager: {} },
    ...{
      makeKey: thriftyKeys(),
      drivers: await standIns(() => now),
      providers: standInProvider(),
      bundles: false,
      trustManager: complete ? stage.trustManager : undefined,
      restarts: false,
      probes: false,
      injection: complete,
    },
    log: { info: () => undefined, warn: () => undefined, error: (message) => warnings.push(message) },
  });
  await operator.start();
  await operator.settled();
  for (const { object, message } of operator.standing.all) warnings.push(`${describeRef(refTo(object))}: ${message}`);
  const well = stage.objects.filter(
    (one) => (conditionOf(one, 'Ready') ?? conditionOf(one, 'Synced'))?.status === 'True',
  );
  let breaks = false;
  for (const object of complete ? operator.cluster.declared() : []) {
    const ready = conditionOf(object, 'Ready');
    if (
      ready?.status === 'False' &&
      ready.reason !== 'InvalidSpec' &&
      groupOf(object) !== group &&
      !object.metadata.annotations?.[spared]
    ) {
      warnings.push(`${describeRef(refTo(object))} would not be Ready: ${ready.message}`);
      breaks ||= well.some(({ metadata }) => metadata.uid && metadata.uid === object.metadata.uid);
    }
  }
  await operator.stop();

  const changes = [...store.written.values()].flatMap(changeOf).filter(({ object, what }) =>
    // Among files, what is created may be there already.
    complete
      ? what !== undefined || groupOf(object) !== group
      : what !== undefined && !(object.kind === kinds.Secret.kind && what === 'is created'),
  );
  const { items } = await store.list(certManagerKinds.Certificate, {});
  const roots = rootChanges([...store.written.values()], stage.objects.filter(isTrustBundle));
  return { changes, warnings, breaks, roots, certificates: items };
}
