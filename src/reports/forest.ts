/** The PKI as trees from root to leaf, with what needs attention first. */
import { issuerTypeNames } from '../api/issuer.ts';
import { counted } from '../api/words.ts';
import { caSecretKeyOf, issuerRefOf, secretKeyOf, specOf, type Certificate, type Homes } from '../core/references.ts';
import { blockerOf, concernsOf, isProblem, rotationOf, type Concern, type Remark } from '../core/status/health.ts';
import { refId, refTo, type ApiObject } from '../runtime/refs.ts';
import { keyOf, type Ref } from '../runtime/store.ts';
import { signersAmong, type PodSigner } from './pod-signers.ts';
import { diagnosesOf, operatorKind, type Diagnosis } from './survey.ts';

const tones = ['fault', 'warning', 'rotating', 'fine'] as const;
/** The level of a concern as it is shown, or that there is none. */
export type Tone = (typeof tones)[number];

/** A Certificate, or an issuer whose CA is not among the Certificates. */
export interface Branch {
  name: string;
  level: Tone;
  concerns: Concern[];
  /** NaN where there is none. */
  notBefore: number;
  renewal: number;
  notAfter: number;
  /** Empty for an issuer that cannot be read. */
  state: string;
  children: Branch[];
  /** Over it and all below: the Certificates, the most urgent level, and the next renewal. */
  size: number;
  worst: Tone;
  soonest: number;
}

/** One thing to say about one object or many. */
export interface Notice extends Remark {
  level: Tone;
  names: string[];
}

export interface Forest {
  tops: Branch[];
  notices: Notice[];
  signers: PodSigner[];
  summary: string;
  /** No operator may have seen to the statuses. */
  stale: boolean;
  now: number;
}

export interface Inventory {
  certificates: Certificate[];
  issuers: ApiObject[];
  others?: ApiObject[];
  loose?: Diagnosis[];
  /** How many errors the manifests have. */
  refused?: number;
  homes: Homes;
  /** Whether names need their namespace. */
  qualified: boolean;
  now: number;
}

const rank = (level: Tone): number => tones.indexOf(level);
const toneOf = ({ level }: Concern): Tone => (level === 'waiting' ? 'rotating' : level);

function stateOf(object: Certificate, [first]: Concern[]): string {
  if (!first) return 'Ready';
  if (first.level === 'fault') return 'not Ready';
  if (first.level === 'waiting') return first.reason === rotationOf(object)?.reason ? first.reason : 'waiting';
  return first.reason === 'Overdue' || blockerOf(object) ? 'held up' : 'at risk';
}

function branchOf(name: string, object: Certificate | undefined, isCertificate: boolean, now: number): Branch {
  const { notBefore = '', renewalTime = '', notAfter = '' } = object?.status ?? {};
  const concerns = object ? concernsOf(object, now) : [];
  const level = concerns[0] ? toneOf(concerns[0]) : 'fine';
  const times = { notBefore: Date.parse(notBefore), renewal: Date.parse(renewalTime), notAfter: Date.parse(notAfter) };
  const sums = { size: Number(isCertificate), worst: level, soonest: times.renewal || times.notAfter || Infinity };
  return { name, level, concerns, state: object ? stateOf(object, concerns) : '', children: [], ...times, ...sums };
}

function sumAndSort(branches: Branch[]): Branch[] {
  for (const branch of branches) {
    for (const child of sumAndSort(branch.children)) {
      branch.size += child.size;
      branch.soonest = Math.min(branch.soonest, child.soonest);
      if (rank(child.worst) < rank(branch.worst)) branch.worst = child.worst;
    }
  }
  return branches.sort(
    (a, b) => rank(a.worst) - rank(b.worst) || b.size - a.size || a.soonest - b.soonest || (a.name < b.name ? -1 : 1),
  );
}

type Said = [name: string, concern: Concern];

const saidIn = (branches: Branch[]): Said[] =>
  branches.flatMap(({ name, concerns, children }) => [
    ...concerns.map((one): Said => [name, one]),
    ...saidIn(children),
  ]);

/** A thousand Certificates that wait for one issuer are one notice, which comes after that issuer's. */
function noticesOf(said: Said[]): Notice[] {
  const notices = new Map<string, Notice>();
  /** Those whose Secrets or dates differ from one name to the next. */
  const varied = new Set<Notice>();
  for (const [name, concern] of said) {
    const { level, reason, message } = concern;
    const id = `${level} ${reason} ${message.replace(/Secret \S+|\d{4}-\S+Z/g, '')}`;
    const first = notices.get(id);
    if (!first) notices.set(id, { reason, message, level: toneOf(concern), names: [name] });
    else if (first.message !== message && !varied.has(first)) {
      varied.add(first);
      first.message = `For ${first.names[0] ?? ''}: ${first.message}`;
    }
    first?.names.push(name);
  }
  return [...notices.values()].sort((a, b) => rank(a.level) - rank(b.level));
}

function summaryOf(branches: Branch[], others: number, stale: boolean): string {
  const count = (state: string): number => branches.filter((branch) => branch.state === state).length;
  const waiting = branches.filter(({ level }) => level === 'rotating').length;
  const troubled = ['not Ready', 'held up', 'at risk'].map((state) => [state, count(state)] as const);
  const parts = [...troubled, ['rotating', waiting - count('waiting')], ['waiting', count('waiting')]] as const;
  const isWell = !stale && others === 0 && troubled.every(([, number]) => number === 0);
  const certificates = [
    counted(branches.length, 'Certificate'),
    ...(isWell ? ['all Ready'] : []),
    ...parts.flatMap(([what, number]) => (number > 0 ? [`${number.toLocaleString('en')} ${what}`] : [])),
  ];
  const more = others > 0 ? ` ${counted(others, 'problem')} elsewhere.` : '';
  return `${stale ? 'The statuses may be old. ' : ''}${certificates.join(', ')}.${more}`;
}

export function forestOf(inventory: Inventory): Forest {
  const { certificates, issuers, others = [], loose = [], refused = 0, homes, qualified, now } = inventory;
  const nameOf = (ref: Ref): string => (qualified ? keyOf(ref) : ref.name);
  const byId = new Map(issuers.map((issuer) => [refId(refTo(issuer)), issuer]));
  const issuerOf = (certificate: Certificate): ApiObject | undefined => byId.get(refId(issuerRefOf(certificate)));
  const branches = new Map(certificates.map((one) => [one, branchOf(nameOf(one.metadata), one, true, now)]));
  const keepers = new Map(certificates.filter(({ spec }) => spec?.isCA).map((ca) => [secretKeyOf(ca), ca]));
  const keeperAbove = (certificate: Certificate): Certificate | undefined =>
    keepers.get(caSecretKeyOf(issuerOf(certificate), homes) ?? '');
  const inCycle = (certificate: Certificate): boolean => {
    const seen = new Set([certificate]);
    let above = keeperAbove(certificate);
    for (; above && !seen.has(above); above = keeperAbove(above)) seen.add(above);
    return above === certificate;
  };

  const tops = new Map<unknown, Branch>();
  for (const [certificate, branch] of branches) {
    const [ref, issuer, keeper] = [issuerRefOf(certificate), issuerOf(certificate), keeperAbove(certificate)];
    const spec = specOf(issuer);
    if (spec?.selfSigned ?? inCycle(certificate)) tops.set(certificate, branch);
    else if (keeper) branches.get(keeper)?.children.push(branch);
    else {
      const type =
        issuerTypeNames.find((name) => spec?.[name]) ??
        (branch.concerns.some(({ reason }) => reason === 'IssuerNotFound') && 'not found');
      const top =
        tops.get(refId(ref)) ?? branchOf(`${ref.kind} ${nameOf(ref)}${type ? ` (${type})` : ''}`, issuer, false, now);
      tops.set(refId(ref), top);
      top.children.push(branch);
    }
  }

  const sorted = sumAndSort([...tops.values()]);
  const say = (one: Diagnosis): Said => [`${one.kind} ${nameOf(one)}`.trim(), one];
  const first = loose.filter(({ kind }) => kind === operatorKind);
  const stale = first.filter(({ reason }) => reason === 'NoOperator' || reason === 'Overdue').length;
  const unshown = issuers.filter((issuer) => !tops.has(refId(refTo(issuer))));
  const rest = [...diagnosesOf([...unshown, ...others], now), ...loose.filter(({ kind }) => kind !== operatorKind)];
  // The operator's notice names what is overdue.
  const said = [...saidIn(sorted), ...rest.map(say)].filter(([, { reason }]) => !stale || reason !== 'Overdue');
  const elsewhere =
    [
      ...first,
      ...diagnosesOf(
        issuers.filter((issuer) => !unshown.includes(issuer)),
        now,
      ),
      ...rest,
    ].filter(isProblem).length -
    stale +
    refused;
  return {
    ...{ tops: sorted, stale: stale > 0, now },
    signers: signersAmong(issuers),
    notices: [...noticesOf(first.map(say)), ...noticesOf(said)],
    summary: summaryOf([...branches.values()], elsewhere, stale > 0),
  };
}

/** Stands for the branches that are not shown. */
export function describeRest(rest: Branch[], stale: boolean): string {
  const size = rest.reduce((sum, branch) => sum + branch.size, 0);
  const state =
    { fault: 'not all Ready', warning: 'some with a warning' }[rest[0]?.worst as string] ??
    (stale ? 'last seen Ready' : 'all Ready');
  return `${size.toLocaleString('en')} more, ${state}`;
}

/** How far through its life it is, and where its renewal lies, each from 0 to 1. */
export function sharesOf({ notBefore, renewal, notAfter }: Branch, now: number): { used: number; due: number } {
  const share = (time: number): number => Math.min(Math.max((time - notBefore) / (notAfter - notBefore), 0), 1);
  return { used: share(now), due: share(renewal) };
}
