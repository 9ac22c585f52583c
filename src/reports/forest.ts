/** The PKI as trees from root to leaf, with what needs attention first. */
import { unmarked } from '../api/cert-manager.ts';
import { issuerTypeNames } from '../api/issuer.ts';
import { counted } from '../api/words.ts';
import { caSecretKeyOf, issuerKeyOf, secretKeyOf, specOf, type Certificate, type Homes } from '../core/references.ts';
import { refOf, type Resource } from '../runtime/store.ts';
import { faultOf, holdOn, missedTime, rotationOf, shownKey, type Remark } from './health.ts';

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
  issuers: Map<string, Resource>;
  homes: Homes;
  /** Whether names need their namespace. */
  qualified: boolean;
  now: number;
}

const rank = (level: Level): number => levels.indexOf(level);

function judge(object: Certificate, now: number): Pick<Branch, 'level' | 'remark'> {
  const [fault, blocker, missed, rotation] = [
    faultOf(object, now),
    holdOn(object),
    missedTime(object, now),
    rotationOf(object),
  ];
  if (fault) return { level: 'fault', remark: fault };
  if (missed)
    return {
      level: 'warning',
      remark: { reason: 'Overdue', message: `It was due at ${missed}. Is the operator running?` },
    };
  if (blocker && blocker.reason !== rotation?.reason) return { level: 'warning', remark: blocker };
  return rotation ? { level: 'rotating', remark: rotation } : { level: 'fine' };
}

function branchOf(name: string, object: Certificate | undefined, isCertificate: boolean, now: number): Branch {
  const { notBefore = '', renewalTime = '', notAfter = '' } = object?.status ?? {};
  const verdict: ReturnType<typeof judge> = object ? judge(object, now) : { level: 'fine' };
  const times = { notBefore: Date.parse(notBefore), renewal: Date.parse(renewalTime), notAfter: Date.parse(notAfter) };
  const sums = {
    size: Number(isCertificate),
    worst: verdict.level,
    soonest: times.renewal || times.notAfter || Infinity,
  };
  const states = { fault: 'not Ready', warning: 'held up', rotating: verdict.remark?.reason ?? '', fine: 'Ready' };
  return { name, state: object ? states[verdict.level] : '', children: [], ...verdict, ...times, ...sums };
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
  const nameOf = (key: string): string => (qualified ? shownKey(refOf(key)) : unmarked(refOf(key).name));
  const branches = new Map(
    certificates.map((certificate) => [
      certificate,
      branchOf(nameOf(shownKey(certificate.metadata)), certificate, true, now),
    ]),
  );
  const keepers = new Map(certificates.filter(({ spec }) => spec?.isCA).map((ca) => [secretKeyOf(ca), ca]));
  const keeperAbove = (certificate: Certificate): Certificate | undefined =>
    keepers.get(caSecretKeyOf(issuers.get(issuerKeyOf(certificate)), homes) ?? '');
  const inCycle = (certificate: Certificate): boolean => {
    const seen = new Set([certificate]);
    let above = keeperAbove(certificate);
    for (; above && !seen.has(above); above = keeperAbove(above)) seen.add(above);
    return above === certificate;
  };

  const tops = new Map<unknown, Branch>();
  for (const [certificate, branch] of branches) {
    const key = issuerKeyOf(certificate);
    const [spec, keeper] = [specOf(issuers.get(key)), keeperAbove(certificate)];
    if (spec?.selfSigned ?? inCycle(certificate)) tops.set(certificate, branch);
    else if (keeper) branches.get(keeper)?.children.push(branch);
    else {
      const type =
        issuerTypeNames.find((name) => spec?.[name]) ?? (branch.remark?.reason === 'IssuerNotFound' && 'not found');
      const name = `${refOf(key).namespace ? 'Issuer' : 'ClusterIssuer'} ${nameOf(key)}${type ? ` (${type})` : ''}`;
      const top = tops.get(key) ?? branchOf(name, issuers.get(key), false, now);
      tops.set(key, top).get(key)?.children.push(branch);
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
