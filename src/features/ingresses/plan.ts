/** The Certificates that an Ingress or a Gateway asks for by its annotations. */
import { certManager } from '../../api/cert-manager.ts';
import { group, kinds } from '../../api/kinds.ts';
import { describeProblems } from '../../api/problems.ts';
import { certificateSpecOf, jsonOrText } from '../../compat/cert-manager/translate.ts';
import { readDesired } from '../../core/request/desired.ts';
import { normalise } from '../../pki/names.ts';
import { applyPatch } from '../../runtime/merge-patch.ts';
import { groupOf, objectRef, type Identified, type ObjectRef } from '../../runtime/refs.ts';
import type { Fields, Kind, Resource } from '../../runtime/store.ts';

export const ingressKinds: Kind[] = [
  { apiVersion: 'networking.k8s.io/v1', kind: 'Ingress', plural: 'ingresses', namespaced: true },
  { apiVersion: 'gateway.networking.k8s.io/v1', kind: 'Gateway', plural: 'gateways', namespaced: true },
];

const isIP = (host: string): boolean => normalise.ip(host) !== undefined;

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
  return spelling ?? (notes[tlsAcme]?.toLowerCase() === 'true' ? certManager : undefined);
}

/** Separated by commas, and in double quotes if one has a comma itself. */
const list = (text: string): string[] =>
  (text.match(/\s*"(?:[^"]|"")*"|[^,]+/g) ?? [])
    .map((entry) => entry.trim().replace(/^"(.*)"$/s, (_, inner: string) => inner.replaceAll('""', '"')))
    .filter(Boolean);
const text = (value: string): string => value;
const number = (value: string): unknown => (/^\d+$/.test(value) ? Number(value) : value);
/** From the name of an annotation to the field of the Certificate that it sets. */
export const ingressFields: Record<string, [path: string, read: (value: string) => unknown]> = {
  'common-name': ['commonName', text],
  'email-sans': ['emailAddresses', list],
  'subject-organizations': ['subject.organizations', list],
  'subject-organizationalunits': ['subject.organizationalUnits', list],
  'subject-countries': ['subject.countries', list],
  'subject-provinces': ['subject.provinces', list],
  'subject-localities': ['subject.localities', list],
  'subject-postalcodes': ['subject.postalCodes', list],
  'subject-streetaddresses': ['subject.streetAddresses', list],
  'subject-serialnumber': ['subject.serialNumber', text],
  duration: ['duration', text],
  'renew-before': ['renewBefore', text],
  'renew-before-percentage': ['renewBeforePercentage', number],
  usages: ['usages', list],
  'revision-history-limit': ['revisionHistoryLimit', number],
  'private-key-algorithm': ['privateKey.algorithm', text],
  'private-key-encoding': ['privateKey.encoding', text],
  'private-key-size': ['privateKey.size', number],
  'private-key-rotation-policy': ['privateKey.rotationPolicy', text],
  'secret-template': ['secretTemplate', jsonOrText],
};

interface IngressSpec {
  tls?: { hosts?: string[]; secretName?: string }[];
  listeners?: {
    hostname?: string;
    tls?: { mode?: string; certificateRefs?: { name?: string; kind?: string; group?: string; namespace?: string }[] };
  }[];
}

/** The hosts of each Secret, and the entries that were skipped. */
function hostsOf({ metadata, spec }: Resource): { hosts: Map<string, string[]>; faults: string[] } {
  const { tls = [], listeners = [] } = (spec ?? {}) as IngressSpec;
  const hosts = new Map<string, string[]>();
  const faults: string[] = [];
  const add = (secretName: string, more: string[]): unknown =>
    hosts.set(secretName, [...new Set([...(hosts.get(secretName) ?? []), ...more])]);
  for (const [index, entry] of tls.entries()) {
    if (entry.secretName && entry.hosts?.length) add(entry.secretName, entry.hosts);
    else faults.push(`spec.tls[${index}] needs both hosts and secretName. Add the one that it lacks.`);
  }
  for (const [index, { hostname, tls: { mode = 'Terminate', certificateRefs = [] } = {} }] of listeners.entries()) {
    if (mode !== 'Terminate') continue;
    for (const {
      name = '',
      kind = 'Secret',
      group: refGroup = '',
      namespace = metadata.namespace,
    } of certificateRefs) {
      const own = kind === 'Secret' && ['', 'core'].includes(refGroup) && namespace === metadata.namespace;
      if (own && hostname) add(name, [hostname]);
      else faults.push(`spec.listeners[${index}] needs a hostname, and a Secret in the Gateway's own namespace.`);
    }
  }
  if (hosts.size + faults.length === 0 && tls.length + listeners.length === 0)
    faults.push('It names an issuer and has no spec.tls, so it gets no certificate. Add hosts and secretName there.');
  return { hosts, faults };
}

export interface IngressPlan {
  /** By name. Absent if the annotations do not read, and what exists should be left as it is. */
  specs?: Map<string, Fields>;
  annotations: Record<string, string | undefined>;
  faults: string[];
}

export function planIngress(ingress: Resource, spelling: string, fallback: DefaultIssuer): IngressPlan {
  const notes = ingress.metadata.annotations ?? {};
  const note = (name: string): string | undefined => notes[`${spelling}/${name}`];
  const refuse = (fault: string): IngressPlan => ({ annotations: {}, faults: [fault] });
  const [issuer, clusterIssuer] = [note('issuer'), note('cluster-issuer')];
  if (issuer && clusterIssuer)
    return refuse(`It has both ${spelling}/issuer and ${spelling}/cluster-issuer. Remove one.`);
  let named = fallback;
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
  for (const [name, [path, read]] of Object.entries(ingressFields)) {
    const value = note(name) ?? (spelling === group ? notes[`${certManager}/${name}`] : undefined);
    if (value !== undefined)
      common = applyPatch(
        common,
        path.split('.').reduceRight((inner, field) => ({ [field]: inner }), read(value)) as Fields,
      );
  }
  const { hosts, faults } = hostsOf(ingress);
  const specs = new Map<string, Fields>();
  for (const [secretName, all] of hosts) {
    const [ipAddresses, dnsNames] = [all.filter(isIP), all.filter((host) => !isIP(host))];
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
  const acme = `acme.${certManager}/http01`;
  const annotations = {
    [`${acme}-override-ingress-name`]: notes[`${acme}-edit-in-place`] === 'true' ? ingress.metadata.name : undefined,
    [`${acme}-override-ingress-class`]: notes[`${acme}-ingress-class`],
  };
  return { specs, annotations, faults };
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
