/** The Certificates that an Ingress or a Gateway asks for by its annotations. */
import { isDeepStrictEqual } from 'node:util';
import { annotations } from '../../api/annotations.ts';
import { certManager } from '../../api/cert-manager.ts';
import { group, kinds } from '../../api/kinds.ts';
import { describeProblems } from '../../api/problems.ts';
import { goDuration, parseDuration } from '../../api/time.ts';
import { describeUnknown, unknownKeys } from '../../compat/cert-manager/differences.ts';
import { table, type Row } from '../../compat/cert-manager/table.ts';
import { certificateSpecOf, jsonOrText } from '../../compat/cert-manager/translate.ts';
import { readDesired } from '../../core/request/desired.ts';
import { normalise } from '../../pki/names.ts';
import { applyPatch } from '../../runtime/merge-patch.ts';
import { groupOf, objectRef, type Identified, type ObjectRef } from '../../runtime/refs.ts';
import type { Fields, Kind, Ref, Resource } from '../../runtime/store.ts';
import { hostsOf } from './hosts.ts';

const gatewayApi = 'gateway.networking.k8s.io/v1';
export const gatewayKind: Kind = { apiVersion: gatewayApi, kind: 'Gateway', plural: 'gateways', namespaced: true };
export const listenerSetKind: Kind = {
  apiVersion: gatewayApi,
  kind: 'ListenerSet',
  plural: 'listenersets',
  namespaced: true,
};
export const ingressKinds: Kind[] = [
  { apiVersion: 'networking.k8s.io/v1', kind: 'Ingress', plural: 'ingresses', namespaced: true },
  gatewayKind,
  listenerSetKind,
];

const isIP = (host: string): boolean => normalise.ip(host) !== undefined;

const isTrue = (text = ''): boolean => /^(1|t|true)$/i.test(text);

const tlsAcme = 'kubernetes.io/tls-acme';

export interface DefaultIssuer {
  name?: string;
  kind?: string;
  group?: string;
}

/** The group whose spelling it uses, which is the group that its Certificates get. */
export function spellingOf({ metadata: { annotations: notes = {} } }: Resource): string | undefined {
  const spelling = [group, certManager].find(
    (prefix) => notes[`${prefix}/issuer`] ?? notes[`${prefix}/cluster-issuer`],
  );
  return spelling ?? (isTrue(notes[tlsAcme]) ? certManager : undefined);
}

/** The Gateway of a ListenerSet. */
export function parentOf({ kind, metadata, spec }: Resource): ObjectRef | undefined {
  const { name, namespace } = (spec as { parentRef?: Partial<Ref> } | undefined)?.parentRef ?? {};
  return kind === listenerSetKind.kind && name
    ? objectRef(gatewayKind, { name, namespace: namespace || metadata.namespace })
    : undefined;
}

/** A ListenerSet that names no issuer has that of its Gateway. */
export function withIssuerOf<T extends Resource>(parent: Resource | undefined, listenerSet: T): T {
  const passed = spellingOf(listenerSet) ? /\/issuer-(kind|group)$/ : /\/((cluster-)?issuer|issuer-kind|issuer-group)$/;
  const notes = Object.entries(parent?.metadata.annotations ?? {}).filter(([name]) => passed.test(name));
  const annotations = { ...Object.fromEntries(notes), ...listenerSet.metadata.annotations };
  return { ...listenerSet, metadata: { ...listenerSet.metadata, annotations } };
}

/** Separated by commas, and in double quotes if one has a comma itself. */
const list = (text: string): string[] =>
  (text.match(/\s*"(?:[^"]|"")*"|[^,]+/g) ?? [])
    .map((entry) => entry.trim().replace(/^"(.*)"$/s, (_, inner: string) => inner.replaceAll('""', '"')))
    .filter(Boolean);
const readers: Record<NonNullable<Row['sets']>[1], (value: string, spelling: string) => unknown> = {
  text: (value) => value,
  list,
  more: list,
  number: (value) => (/^\d+$/.test(value) ? Number(value) : value),
  duration(value, spelling) {
    const length = spelling === certManager && value.includes('d') && parseDuration(value);
    return length ? goDuration(length) : value;
  },
  json: jsonOrText,
};

export interface IngressPlan {
  /** By name. Absent if the annotations do not read, and what exists should be left as it is. */
  specs?: Map<string, Fields>;
  annotations: Record<string, string | undefined>;
  faults: string[];
  /** The Secrets whose Certificates stay, although they are not asked for. */
  named?: Set<string>;
  /** Those that are left alone if they hold someone else's key. */
  doubtful?: Set<string>;
  /** An annotation is not known, so the Certificates that exist stay as they are. */
  frozen?: boolean;
}

/** What the Certificates tell an HTTP-01 solver. */
function solverNotes(ingress: Resource, spelling: string): IngressPlan['annotations'] {
  const { name, annotations: notes = {} } = ingress.metadata;
  const acme = `acme.${certManager}/http01`;
  const inPlace = notes[`${acme}-edit-in-place`] === 'true';
  const above = isTrue(notes[`${acme}-parentreffallback`]) ? parentOf(ingress) : undefined;
  const isParent = [gatewayKind.kind, listenerSetKind.kind].includes(String(ingress.kind));
  return {
    [`${acme}-override-ingress-name`]: inPlace ? name : undefined,
    [`${acme}-override-ingress-class`]: notes[`${acme}-ingress-class`] || undefined,
    [`${acme}-override-ingress-ingressclassname`]: notes[`${acme}-ingress-ingressclassname`] || undefined,
    ...(inPlace && spelling === certManager && { [`${certManager}/issue-temporary-certificate`]: 'true' }),
    ...(isParent && {
      [`${acme}-parentrefkind`]: above?.kind ?? String(ingress.kind),
      [`${acme}-parentrefname`]: above?.name ?? name,
      [`${acme}-parentrefnamespace`]: above?.namespace,
    }),
  };
}

export function planIngress(ingress: Resource, spelling: string, fallback: DefaultIssuer): IngressPlan {
  const notes = ingress.metadata.annotations ?? {};
  const note = (name: string): string | undefined => notes[`${spelling}/${name}`];
  const refuse = (fault: string): IngressPlan => ({ annotations: {}, faults: [fault] });
  const [issuer, clusterIssuer] = [note('issuer'), note('cluster-issuer')];
  if (issuer && clusterIssuer)
    return refuse(`It has both ${spelling}/issuer and ${spelling}/cluster-issuer. Remove one.`);
  let named = { ...fallback, kind: note('issuer-kind') ?? fallback.kind };
  if (issuer) named = { name: issuer, kind: note('issuer-kind') };
  if (clusterIssuer) named = { name: clusterIssuer, kind: kinds.ClusterIssuer.kind };
  if (!named.name) return refuse(`${tlsAcme} needs a default issuer. Start the operator with --default-issuer-name.`);
  const issuerRef = {
    ...named,
    kind: named.kind ?? kinds.Issuer.kind,
    group: note('issuer-group') ?? named.group ?? spelling,
  };

  let common: Fields = {
    issuerRef,
    ...(spelling === certManager && { usages: ['digital signature', 'key encipherment'] }),
  };
  const option = (name: string): string | undefined => note(name) ?? notes[`${certManager}/${name}`];
  const more: Partial<Record<string, string[]>> = {};
  for (const {
    names: [key = ''],
    sets: [path, as] = [],
  } of table) {
    const value = path && as && option(key.slice(certManager.length + 1));
    if (!path || !as || value === undefined) continue;
    if (as === 'more') more[path] = list(value);
    else
      common = applyPatch(
        common,
        path.split('.').reduceRight((inner, field) => ({ [field]: inner }), readers[as](value, spelling)) as Fields,
      );
  }
  const { hosts, faults, ...found } = hostsOf(ingress, list(option('ignore-tls-listeners') ?? ''));
  const isTheirs = spelling === certManager;
  const specs = new Map<string, Fields>();
  for (const [secretName, all] of hosts) {
    // After a move back, cert-manager would put its repeats in again.
    const join = (first: string[], second: string[] = []): string[] =>
      isTheirs ? [...first, ...second] : [...new Set([...first, ...second])];
    const [ipAddresses, dnsNames] = [
      join(all.filter(isIP), more.ipAddresses),
      join(
        all.filter((host) => !isIP(host)),
        more.dnsNames,
      ),
    ];
    const spec = {
      ...common,
      secretName,
      ...(dnsNames.length > 0 && { dnsNames }),
      ...(ipAddresses.length > 0 && { ipAddresses }),
    };
    const { problems = [] } = readDesired({
      metadata: { name: secretName },
      spec: spelling === group ? spec : certificateSpecOf(spec),
    });
    if (problems.length > 0)
      return refuse(`Its annotations make Certificate ${secretName} invalid: ${describeProblems(problems)}`);
    specs.set(secretName, spec);
  }
  const probes = notes[annotations.probes];
  const unknown = isTheirs ? unknownKeys(ingress.metadata) : [];
  if (unknown.length > 0)
    faults.push(`${describeUnknown(unknown)} Until then, the Certificates that it has stay as they are.`);
  const isSkipped = clusterIssuer
    ? (note('issuer-kind') ?? note('issuer-group'))
    : !issuer && ingress.kind === gatewayKind.kind;
  const allInDoubt = unknown.length > 0 || ingress.kind === listenerSetKind.kind || (isTheirs && isSkipped);
  const someInDoubt = isTheirs ? found.doubtful : undefined;
  const doubtful = allInDoubt ? found.named : someInDoubt;
  return {
    specs,
    annotations: { ...solverNotes(ingress, spelling), ...(probes && { [annotations.probes]: probes }) },
    faults,
    named: found.named,
    doubtful,
    frozen: unknown.length > 0,
  };
}

/** Whether two specs of cert-manager's ask for the same, however they are spelt. */
export function sameSpec(a: unknown, b: unknown): boolean {
  const plain = (written: unknown): Fields => {
    const { duration, renewBefore, dnsNames = [], ipAddresses = [], issuerRef, ...rest } = certificateSpecOf(written);
    const names = [dnsNames, ipAddresses].map((some) => [...new Set(some as string[])]);
    return {
      ...rest,
      names,
      times: [duration, renewBefore].map(parseDuration),
      issuerRef: { kind: 'Issuer', ...(issuerRef as Fields) },
    };
  };
  return isDeepStrictEqual(plain(a), plain(b));
}

/** On our own Certificates that were made here. Others may have an Ingress as their owner for reasons of their own. */
export const madeLabel = `${group}/made-for`;

/** By name and not by uid, which a restore changes. */
export function ownersOf(certificate: Identified): ObjectRef[] {
  const { namespace, labels, ownerReferences = [] } = certificate.metadata;
  if (groupOf(certificate) === group && labels?.[madeLabel] === undefined) return [];
  return ownerReferences.flatMap(({ kind, name, controller }) =>
    ingressKinds.filter((one) => controller && one.kind === kind).map((one) => objectRef(one, { namespace, name })),
  );
}
