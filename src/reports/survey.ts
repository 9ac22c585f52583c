import { certManagerKinds } from '../api/cert-manager.ts';
import { group, kinds } from '../api/kinds.ts';
import { reasonGroups } from '../api/reasons.ts';
import { trustBundleKind } from '../api/trust-manager.ts';
import { firstFew } from '../api/words.ts';
import { asOurs } from '../compat/cert-manager/translate.ts';
import { isServedBundle } from '../compat/trust-manager/translate.ts';
import { issuerRefOf, podSettingsOf, secretKeyOf, type Certificate, type Homes } from '../core/references.ts';
import { holdsPair, type Secret } from '../core/secret/current.ts';
import { conditionOf, isReady } from '../core/status/conditions.ts';
import { concernsOf, missedTime, onChangeConcern, type Concern } from '../core/status/health.ts';
import { eventKind } from '../runtime/events.ts';
import { messageOf } from '../runtime/log.ts';
import {
  describeRef,
  groupOf,
  refId,
  refTo,
  type ApiObject,
  type Identified,
  type ObjectRef,
} from '../runtime/refs.ts';
import { refreshEvery, standingLabel } from '../runtime/standing.ts';
import { failedWith, refOf, type Kind, type Resource } from '../runtime/store.ts';
import { absenceOf } from './liveness.ts';
import type { Reader } from './reader.ts';

/** Reads all that `status` speaks of: the objects of every kind, the warnings that stand, and the operator itself. */

/** A concern, with what it is about. Those of the operator have the kind `Operator`. */
export interface Diagnosis extends Concern {
  kind: string;
  namespace?: string;
  name: string;
}

export interface Survey {
  /** The Certificates, as they are stored. */
  items: ApiObject[];
  certificates: Certificate[];
  issuers: ApiObject[];
  /** Bundles, trees and KeyProviders. */
  others: ApiObject[];
  /** What no status tells, with the operator's first. */
  loose: Diagnosis[];
  /** The kinds that may not be listed from here. */
  unchecked: string[];
  now: number;
}

export interface Sight {
  /** Absent for all. */
  namespace?: string;
  homes: Homes;
  now: number;
}

export const operatorKind = 'Operator';
const ourReasons: string[] = reasonGroups.flatMap(([, reasons]) => reasons);

export const about = (
  { kind, metadata: { namespace, name } }: Pick<Identified, 'kind' | 'metadata'>,
  concern: Concern,
): Diagnosis => ({
  ...{ kind, namespace, name },
  ...concern,
});
export const ofOperator = (concern: Concern): Diagnosis => ({ kind: operatorKind, name: '', ...concern });

export const diagnosesOf = (objects: ApiObject[], now: number): Diagnosis[] =>
  objects.flatMap((object) => concernsOf(object, now).map((concern) => about(object, concern)));

export const allDiagnoses = ({ loose, issuers, others, certificates, now }: Survey): Diagnosis[] => [
  ...loose,
  ...diagnosesOf([...issuers, ...others, ...certificates], now),
];

/** The events of cluster-wide objects are in the namespace "default". */
export async function standingIn(
  list: (...request: Parameters<Reader['list']>) => Promise<ApiObject[]>,
  { namespace, now }: Pick<Sight, 'namespace' | 'now'>,
): Promise<Diagnosis[]> {
  const places = new Set([namespace, namespace && 'default']);
  const lists = await Promise.all(
    [...places].map((one) => list(eventKind, one, { key: standingLabel, present: true })),
  );
  const latest = new Map<string, Diagnosis>();
  const timeOf = (event: Resource): number => Date.parse(String(event.lastTimestamp));
  for (const event of lists.flat().sort((a, b) => timeOf(a) - timeOf(b))) {
    const { kind = '', name = '', namespace: home } = (event.involvedObject ?? {}) as Partial<ObjectRef>;
    const concern = { level: 'warning', reason: String(event.reason), message: String(event.message) } as const;
    if (now < timeOf(event) + 3 * refreshEvery && (!home || (namespace ?? home) === home))
      latest.set([kind, home, name, concern.reason].join(), { kind, namespace: home, name, ...concern });
  }
  return [...latest.values()];
}

async function operatorConcerns(reader: Reader, sight: Sight, objects: ApiObject[]): Promise<Concern[]> {
  const { folder } = reader;
  const late = objects.filter((object) => missedTime(object, sight.now));
  const absence = await absenceOf(reader, sight, objects);
  const old = 'so the statuses here may be old';
  const concerns: Concern[] = [];
  if (absence && (late.length > 0 || (folder?.isResident() ?? true))) {
    const cure = folder ? 'Start "perennial run".' : 'Look at its Pods and their log.';
    const message = `The operator is not running, ${old}, and nothing is renewed. ${absence}. ${cure}`;
    concerns.push({ level: 'warning', reason: 'NoOperator', message });
  }
  if (late.length > 0) {
    const names = firstFew(late.map((object) => describeRef(refTo(object))));
    const message = `The work on ${names} is overdue, ${old}. Check that the operator is running, and its log.`;
    concerns.push({ level: 'warning', reason: 'Overdue', message });
  }
  const fault = folder?.onChangeFault();
  return fault ? [...concerns, onChangeConcern(fault)] : concerns;
}

/** Between the runs on a folder, nothing notices what happens to its files. */
async function lostFiles(reader: Reader, certificates: Certificate[]): Promise<Diagnosis[]> {
  if (!reader.folder || (await reader.folder.isLocked())) return [];
  const lost: Diagnosis[] = [];
  for (const certificate of certificates.filter(isReady)) {
    const key = secretKeyOf(certificate);
    // Whoever asks may not be allowed to read keys.
    const secret: Secret | undefined | null = await reader.get(kinds.Secret, refOf(key)).catch(() => null);
    if (secret === null || holdsPair(secret)) continue;
    const message = `Secret ${key} is ${secret ? 'damaged' : 'gone'}, and has not been repaired. Run "perennial run".`;
    lost.push(about(certificate, { level: 'warning', reason: secret ? 'SecretUnreadable' : 'SecretMissing', message }));
  }
  return lost;
}

export async function survey(reader: Reader, sight: Sight): Promise<Survey> {
  const { namespace, now } = sight;
  const [unchecked, unread] = [new Set<string>(), new Map<string, Concern>()];
  const list: Reader['list'] = (kind, within, label) =>
    reader.list(kind, kind.namespaced ? within : undefined, label).catch((error: unknown) => {
      const message = `${kind.kind}s cannot be listed, so nothing is known of them: ${messageOf(error)}`;
      if (failedWith(error, 'Refused')) unchecked.add(`${kind.kind}s`);
      else if (!failedWith(error, 'NotFound'))
        unread.set(kind.kind, { level: 'warning', reason: 'NotChecked', message });
      return [];
    });
  const all = async (...of: Kind[]): Promise<ApiObject[]> =>
    (await Promise.all(of.map((kind) => list(kind, namespace)))).flat();

  const ours = await reader.list(kinds.Certificate, namespace).catch((error: unknown) => {
    throw failedWith(error, 'NotFound')
      ? new Error('The cluster has no CRDs for Perennial. Run "perennial crds | kubectl apply -f -".')
      : error;
  });
  // A cluster may well have cert-manager for those of its objects that we do not serve.
  const theirs = (kind: Kind): Promise<ApiObject[]> =>
    reader.list(kind, kind.namespaced ? namespace : undefined).catch(() => []);
  const [theirCertificates, theirIssuers, theirBundles, ourIssuers, ourOthers, standing] = await Promise.all([
    theirs(certManagerKinds.Certificate),
    Promise.all([certManagerKinds.Issuer, certManagerKinds.ClusterIssuer].map(theirs)),
    theirs(trustBundleKind),
    all(kinds.Issuer, kinds.ClusterIssuer),
    all(kinds.CertificateTree, kinds.Bundle, kinds.KeyProvider),
    standingIn(list, sight),
  ]);
  const others = [...ourOthers, ...theirBundles.filter(isServedBundle).map(asOurs)];
  const items = [...ours, ...theirCertificates.filter((certificate) => conditionOf(certificate, 'Rotating'))];
  const certificates: Certificate[] = items.map(asOurs);
  const used = new Set(certificates.map((certificate) => refId(issuerRefOf(certificate))));
  const isServed = (issuer: ApiObject): boolean =>
    groupOf(issuer) === group || ourReasons.includes(conditionOf(issuer, 'Ready')?.reason ?? '');
  const servesPodsHere = (issuer: ApiObject): boolean => {
    const settings = podSettingsOf(issuer);
    return !!settings && (settings.namespaces?.includes(namespace ?? '') ?? true);
  };
  const isInSight = (issuer: ApiObject): boolean =>
    !!issuer.metadata.namespace || !namespace || !!reader.folder || servesPodsHere(issuer);
  const issuers = [...ourIssuers, ...theirIssuers.flat()]
    .filter((issuer) => used.has(refId(refTo(issuer))) || (isServed(issuer) && isInSight(issuer)))
    .map(asOurs);
  const operator = await operatorConcerns(reader, sight, [...certificates, ...issuers, ...others]);
  const loose = [
    ...[...operator, ...unread.values()].map(ofOperator),
    ...standing,
    ...(await lostFiles(reader, certificates)),
  ];
  return { items, certificates, issuers, others, loose, unchecked: [...unchecked].sort(), now };
}
