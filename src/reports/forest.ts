/** The PKI as trees from root to leaf, with what needs attention first. */
import { issuerTypeNames } from '../api/issuer.ts';
import { counted } from '../api/words.ts';
import { caSecretKeyOf, issuerRefOf, secretKeyOf, specOf, type Certificate, type Homes } from '../core/references.ts';
import { refId, refTo, type ApiObject } from '../runtime/refs.ts';
import { keyOf, type Ref } from '../runtime/store.ts';
import { blockerOf, faultOf, missedTime, rotationOf, type Remark } from './health.ts';

/** In the order of urgency. */
export const levels = ['fault', 'warning', 'rotating', 'fine'] as const;
export type Level = (typeof levels)[number];

/** A Certificate, or an issuer whose CA is not among the Certificates. */
export interface Branch {
  name: string;
  level: Level;
  remark?: Remark;
  /** NaN where there is none. */
  notBefore: number;
  renewal: number;
  notAfter: number;
  /** Empty for an issuer that cannot be read. */
  state: string;
  children: Branch[];
  /** Over it and all below: the Certificates, the most urgent level, and the next renewal. */
  size: number;
  worst: Level;
  soonest: number;
}

/** One thing to say about one object or many. */
export interface Notice extends Remark {
  level: Level;
  names: string[];
}

export interface Forest {
  tops: Branch[];
  notices: Notice[];
  summary: string;
  now: number;
}

export interface Inventory {
  certificates: Certificate[];
  issuers: ApiObject[];
  homes: Homes;
  /** Whether names need their namespace. */
  qualified: boolean;
  now: number;
}

const rank = (level: Level): number => levels.indexOf(level);

function judge(object: Certificate, now: number): Pick<Branch, 'level' | 'remark'> {
  const [fault, blocker, rotation] = [faultOf(object, now), blockerOf(object), rotationOf(object)];
  const missed = missedTime(object, now);
  if (fault) return { level: 'fault', remark: fault };
  const message = `It was due at ${missed ?? ''}. Is the operator running?`;
  if (missed) return { level: 'warning', remark: { reason: 'Overdue', message } };
  if (blocker && blocker.reason !== rotation?.reason) return { level: 'warning', remark: blocker };
  return rotation ? { level: 'rotating', remark: rotation } : { level: 'fine' };
}

function branchOf(name: string, object: Certificate | undefined, isCertificate: boolean, now: number): Branch {
  const { notBefore = '', renewalTime = '', notAfter = '' } = object?.status ?? {};
  const health: ReturnType<typeof judge> = object ? judge(object, now) : { level: 'fine' };
  const times = { notBefore: Date.parse(notBefore), renewal: Date.parse(renewalTime), notAfter: Date.parse(notAfter) };
  const sums = {
    size: Number(isCertificate),
    worst: health.level,
    soonest: times.renewal || times.notAfter || Infinity,
  };
  const states = { fault: 'not Ready', warning: 'held up', rotating: health.remark?.reason ?? '', fine: 'Ready' };
  return { name, state: object ? states[health.level] : '', children: [], ...health, ...times, ...sums };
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

/** A thousand Certificates that wait for one issuer are one notice, which comes after that issuer's. */
function noticesOf(tops: Branch[]): Notice[] {
  const notices = new Map<string, Notice>();
  const visit = ({ name, level, remark, children }: Branch, above: string): void => {
    const id = `${above} ${level} ${remark?.reason ?? ''} ${remark?.message.replace(/Secret \S+|\d{4}-\S+Z/g, '') ?? ''}`;
    const { reason = '', message = '' } = remark ?? {};
    if (remark && !notices.get(id)?.names.push(name)) notices.set(id, { reason, message, level, names: [name] });
    for (const child of children) visit(child, name);
  };
  for (const top of tops) visit(top, '');
  return [...notices.values()].sort((a, b) => rank(a.level) - rank(b.level));
}

export function forestOf({ certificates, issuers, homes, qualified, now }: Inventory): Forest {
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
        issuerTypeNames.find((name) => spec?.[name]) ?? (branch.remark?.reason === 'IssuerNotFound' && 'not found');
      const top =
        tops.get(refId(ref)) ?? branchOf(`${ref.kind} ${nameOf(ref)}${type ? ` (${type})` : ''}`, issuer, false, now);
      tops.set(refId(ref), top);
      top.children.push(branch);
    }
  }

  const count = (level: Level): number => [...branches.values()].filter((branch) => branch.level === level).length;
  const parts = { 'not Ready': count('fault'), 'held up': count('warning'), rotating: count('rotating') };
  const exceptions = Object.entries(parts).flatMap(([what, number]) =>
    number > 0 ? [`${number.toLocaleString('en')} ${what}`] : [],
  );
  const summary = `${[counted(certificates.length, 'Certificate'), ...(count('fault') ? [] : ['all Ready']), ...exceptions].join(', ')}.`;
  const sorted = sumAndSort([...tops.values()]);
  return { tops: sorted, notices: noticesOf(sorted), summary, now };
}

/** Stands for the branches that are not shown. */
export function describeRest(rest: Branch[]): string {
  const size = rest.reduce((sum, branch) => sum + branch.size, 0);
  const state = { fault: 'not all Ready', warning: 'some held up' }[rest[0]?.worst as string] ?? 'all Ready';
  return `${size.toLocaleString('en')} more, ${state}`;
}

/** How far through its life it is, and where its renewal lies, each from 0 to 1. */
export function sharesOf({ notBefore, renewal, notAfter }: Branch, now: number): { used: number; due: number } {
  const share = (time: number): number => Math.min(Math.max((time - notBefore) / (notAfter - notBefore), 0), 1);
  return { used: share(now), due: share(renewal) };
}
