/** Which names an order has, and which solver proves each. */
import { isDeepStrictEqual } from 'node:util';
import { dnsProviderNames, type Solver } from '../../api/acme.ts';
import { nameFields, type Orderable } from '../../core/request/desired.ts';
import { normalise, type Name } from '../../pki/names.ts';
import { attributes, valuesOf, type Subject } from '../../pki/subject.ts';
import type { Metadata } from '../../runtime/store.ts';

/** A CA accepts a common name only if it is one of the names, so it is made one. */
export function namesOf({ names, subject }: Orderable): Name[] {
  const common = valuesOf(subject, attributes.CN).map((text): Name => {
    const ip = normalise.ip(text);
    return ip ? { type: 'ip', value: ip } : { type: 'dns', value: normalise.dns(text) ?? text };
  });
  return [...new Map([...names, ...common].map(({ type, value }) => [value, { type, value }])).values()];
}

/** Nothing, if no common name is an IP address. */
export function withoutAddress(subject: Subject): Subject | undefined {
  const rest = subject.map((set) => set.filter(({ oid, value }) => oid !== attributes.CN || !normalise.ip(value)));
  return rest.flat().length < subject.flat().length ? rest.filter((set) => set.length > 0) : undefined;
}

export const challengeType = ({ dns01 }: Solver): string => (dns01 ? 'dns-01' : 'http-01');

const spelt = (text: string): string => normalise.ip(text) ?? normalise.dns(text) ?? text;

const spellings = new WeakMap<string[], Set<string>>();

/** A selector is read once, and not once for each name. */
function setOf(list: string[]): Set<string> {
  const known = spellings.get(list) ?? new Set(list.map(spelt));
  spellings.set(list, known);
  return known;
}

/** How well a selector fits, most significant part first. Nothing, if any part does not. `above` is a name and its zones. */
function fit({ selector = {} }: Solver, above: string[], labels: Record<string, string> = {}): number[] | undefined {
  const [name = ''] = above;
  const { dnsNames = [], dnsZones = [], matchLabels = {} } = selector;
  const named = setOf(dnsNames).has(name);
  const zones = above.filter((zone) => setOf(dnsZones).has(zone));
  if ((dnsNames.length > 0 && !named) || (dnsZones.length > 0 && zones.length === 0)) return undefined;
  if (Object.entries(matchLabels).some(([label, value]) => labels[label] !== value)) return undefined;
  return [Number(named), Math.max(0, ...zones.map(({ length }) => length)), Object.keys(matchLabels).length];
}

/** `offered` are the types of challenge that the CA has for the name, once that is known. */
export function solverFor(
  solvers: Solver[],
  name: Name,
  { metadata }: Orderable,
  offered?: string[],
): Solver | undefined {
  const able = (solver: Solver): boolean =>
    (solver.dns01 ? name.type === 'dns' : !name.value.startsWith('*.')) &&
    (offered?.includes(challengeType(solver)) ?? true);
  const above = name.value.split('.').map((_, at, labels) => labels.slice(at).join('.'));
  const fitting = solvers.filter(able).flatMap((solver) => {
    const score = fit(solver, above, metadata.labels);
    return score ? [{ solver, score }] : [];
  });
  const better = (a: number[], b: number[]): number => a.map((part, at) => (b[at] ?? 0) - part).find(Boolean) ?? 0;
  const best = fitting.sort((a, b) => better(a.score, b.score))[0]?.solver;
  return best && overridden(best, metadata);
}

/** An Ingress or a Gateway passes these annotations on to its Certificates. */
function overridden(solver: Solver, { namespace, annotations: notes = {} }: Metadata): Solver {
  const note = (name: string): string | undefined => notes[`acme.cert-manager.io/http01-${name}`];
  const { ingress, gatewayHTTPRoute } = solver.http01 ?? {};
  const parent = {
    name: note('parentrefname'),
    kind: note('parentrefkind'),
    namespace: note('parentrefnamespace') || namespace,
  };
  if (gatewayHTTPRoute && parent.name && parent.kind) {
    const others = (gatewayHTTPRoute.parentRefs ?? []).filter(
      ({ name, kind = 'Gateway', namespace: theirs = namespace }) =>
        !isDeepStrictEqual({ name, kind, namespace: theirs }, parent),
    );
    return {
      ...solver,
      http01: { gatewayHTTPRoute: { ...gatewayHTTPRoute, parentRefs: [...others, { ...parent, name: parent.name }] } },
    };
  }
  const [name, chosen, ingressClassName] = ['name', 'class', 'ingressclassname'].map((what) =>
    note(`override-ingress-${what}`),
  );
  if (!ingress || !(name ?? chosen ?? ingressClassName)) return solver;
  const { ingressTemplate, serviceType } = ingress;
  const byClass = ingressClassName
    ? { ingressClassName }
    : { [ingress.ingressClassName ? 'ingressClassName' : 'class']: chosen };
  return { ...solver, http01: { ingress: { ingressTemplate, serviceType, ...(name ? { name } : byClass) } } };
}

const builtIn = dnsProviderNames.filter((name) => name !== 'custom');

/** Why a name cannot be proved, if its solver is a DNS provider that is not among `known`. */
export function solverLack(solvers: Solver[], desired: Orderable, known: string[] = []): string | undefined {
  for (const name of namesOf(desired)) {
    const provider = solverFor(solvers, name, desired)?.dns01?.custom?.name;
    if (provider && !known.includes(provider))
      return `The solver for "${name.value}" is the DNS provider ${provider}, which is not served. Use one of: ${[...builtIn, ...known].join(', ')}.`;
  }
  return undefined;
}

export function noSolverFor({ type, value }: Name): string {
  const forHost = value.startsWith('*.') ? 'a dns01 solver' : 'a solver';
  const kind = type === 'ip' ? 'an http01 solver' : forHost;
  return `No solver of the issuer can prove "${value}". Add ${kind} to spec.acme.solvers whose selector covers it.`;
}

/** Why it would be no use to order. The last two are what the operator was started with. */
export function acmeRefusal(
  solvers: Solver[],
  desired: Orderable,
  answersHttp = true,
  custom?: string[],
): string | undefined {
  if (desired.isCA) return 'spec.isCA is not possible with ACME. Remove it, or use another issuer.';
  const names = namesOf(desired);
  if (names.length === 0) return 'spec names nobody. Add dnsNames or ipAddresses.';
  for (const name of names) {
    const { type, value } = name;
    if (type !== 'dns' && type !== 'ip')
      return `spec.${nameFields[type as 'uri']} cannot be proved over ACME. Remove it, or use another issuer.`;
    if (/\s/.test(value))
      return `spec.commonName "${value}" is not a host name, which ACME demands. Remove it, or make it one of the names.`;
    // A CA may need no challenge at all.
    if (solvers.length === 0) continue;
    const solver = solverFor(solvers, name, desired);
    if (!solver) return noSolverFor(name);
    if (solver.http01?.gatewayHTTPRoute && !solver.http01.gatewayHTTPRoute.parentRefs?.length)
      return `The solver for "${value}" has no Gateway. Add gatewayHTTPRoute.parentRefs to it, or annotate the Gateway with the issuer.`;
    if (solver.http01 && !answersHttp)
      return `The solver for "${value}" is http01, and nothing answers those. Start the operator with --http01-address.`;
  }
  return custom && solverLack(solvers, desired, custom);
}
