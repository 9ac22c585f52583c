/** Tells what an import brings, and how that differs from what was asked for. Every change gets a sentence. */
import { day, iso, roughly } from '../../api/time.ts';
import { firstFew } from '../../api/words.ts';
import { describeCert, includesCert, type Cert } from '../../pki/cert.ts';
import { chainWeakness } from '../../pki/chain-faults.ts';
import { sameSigner } from '../../pki/chain.ts';
import { usageName } from '../../pki/constraints.ts';
import { maySignCrls, signedCrl, type Crl } from '../../pki/crl.ts';
import type { NameConstraints } from '../../pki/extensions.ts';
import type { Name } from '../../pki/names.ts';
import { formatSubject, readSubject, sameSubject } from '../../pki/subject.ts';
import type { Desired } from '../request/desired.ts';

export const named = (name: Buffer): string => `"${formatSubject(readSubject(name))}"`;
export const printed = (root: Cert): string => `${describeCert(root)} (SHA-256 ${root.fingerprint})`;

const sentences = (remarks: unknown[]): string[] => remarks.filter((remark) => typeof remark === 'string');
const quoted = (texts: string[]): string => firstFew(texts.map((text) => `"${text}"`));
const valuesOf = (names: Name[]): string[] => names.map(({ value }) => value);
const lacking = (wanted: Name[], found: Name[]): Name[] =>
  wanted.filter((one) => !found.some(({ type, value }) => type === one.type && value === one.value));

export const missingNames = ({ names }: Desired, leaf: Cert): string[] => valuesOf(lacking(names, leaf.names));

const sameConstraints = (a: NameConstraints, b: NameConstraints): boolean =>
  (['permitted', 'excluded'] as const).every(
    (list) => lacking(a[list], b[list]).length + lacking(b[list], a[list]).length === 0,
  );

/** A CA's template may add these unasked, and what they rule out would otherwise show only when it is to be signed. */
function limitsOf(cert: Cert, asked?: Pick<Desired, 'nameConstraints' | 'usages'>): string[] {
  const [it, { nameConstraints: names, extendedUsages: usages }] = [describeCert(cert), cert];
  const unasked =
    names && !(asked?.nameConstraints && sameConstraints(names, asked.nameConstraints)) ? names : undefined;
  const wanted = asked?.usages?.extendedUsages ?? [];
  const isNarrower = usages.length > 0 && (wanted.length === 0 ? cert.isCA : wanted.some((id) => !usages.includes(id)));
  return sentences([
    unasked?.permitted[0] && `The name constraints of ${it} permit only ${quoted(valuesOf(unasked.permitted))}.`,
    unasked?.excluded[0] && `The name constraints of ${it} exclude ${quoted(valuesOf(unasked.excluded))}.`,
    isNarrower && `${it} is limited to the usages ${quoted(usages.map(usageName))}.`,
  ]);
}

/** `subject` is that of the request which waits. */
export function describeAnswer(leaf: Cert, above: Cert[], subject: Buffer | undefined, desired: Desired): string[] {
  const lifetime = leaf.notAfter - leaf.notBefore;
  const outlived = above.find(({ notAfter }) => notAfter < leaf.notAfter);
  const missing = missingNames(desired, leaf);
  const isLast = leaf.isCA && [leaf, ...above].some(({ pathLength }, below) => pathLength === below);
  return sentences([
    `The certificate ${describeCert(leaf)}, serial number ${leaf.serialNumber}, is valid until ${iso(leaf.notAfter)}.`,
    chainWeakness(above),
    subject &&
      !sameSubject(subject, leaf.subject) &&
      `The request has the subject ${named(subject)}. The CA changed that, or signed the request from before an edit.`,
    Math.abs(lifetime - desired.duration) > Math.min(day, desired.duration / 20) &&
      `The CA gave it ${roughly(lifetime)}, not ${roughly(desired.duration)}.`,
    missing.length > 0 && `The CA left out ${missing.slice(0, 5).join(', ')}.`,
    desired.nameConstraints && !leaf.nameConstraints && 'The CA left out its name constraints.',
    ...limitsOf(leaf, desired),
    isLast && 'Its path length allows no CA below it.',
    leaf.isCA && !maySignCrls(leaf) && 'It lacks the key usage "crl sign", so it cannot revoke.',
    outlived && `${describeCert(outlived)} ends sooner, at ${iso(outlived.notAfter)}. The next request goes by that.`,
  ]);
}

function describeRoot(root: Cert, fixed: Cert | undefined): string {
  if (!fixed) return `The root is now fixed: ${printed(root)}. Compare that with the root at the CA.`;
  return sameSigner(root, fixed)
    ? `The root has a new certificate for the same key: ${printed(root)}.`
    : `The new root is ${printed(root)}. It reaches every ca.crt below first, and signs after that.`;
}

/** Of the CAs in `above` that are not in the chain from `before`. */
export function describeAbove(above: Cert[], before: Cert[], crls: Crl[]): string[] {
  return above
    .filter((ca) => !includesCert(before, ca))
    .flatMap((ca) =>
      sentences([
        ca === above.at(-1)
          ? describeRoot(ca, before.at(-1))
          : `The chain now goes through ${describeCert(ca)}, serial number ${ca.serialNumber}, which is valid until ${iso(ca.notAfter)}.`,
        ...limitsOf(ca),
        maySignCrls(ca) &&
          !crls.some((crl) => signedCrl(ca, crl)) &&
          `There is no CRL of ${describeCert(ca)}. Import one if clients check CRLs.`,
      ]),
    );
}
