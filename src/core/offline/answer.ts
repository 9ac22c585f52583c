/** Judges what someone has brought back from an offline CA. The command and the operator both ask this. */
import { iso } from '../../api/time.ts';
import { describeCert, distinctCerts, includesCert, validAt, type Cert } from '../../pki/cert.ts';
import { isKeyOf, isSelfSigned, sameSigner, signed } from '../../pki/chain.ts';
import { chainFault, chainWeakness } from '../../pki/chain-faults.ts';
import type { Crl } from '../../pki/crl.ts';
import type { PublicKey } from '../../pki/public-key.ts';
import { sameSubject } from '../../pki/subject.ts';
import { authorityOf } from '../ca/authority.ts';
import type { Desired } from '../request/desired.ts';
import { judgeCrls, revokedIn } from './crls.ts';
import { describeAbove, describeAnswer, missingNames, named, printed } from './report.ts';

export interface Brought {
  certs: Cert[];
  crls: Crl[];
  /** The SHA-256 of a root that may take the place of the fixed one. */
  newRoot?: string;
}

export interface Known {
  request?: { subject: Buffer; publicKey: PublicKey };
  path: Cert[];
  formerRoots: Cert[];
  crls: Crl[];
  /** The fingerprint of the certificate in the Secret. It answers no request, even one for its own key. */
  inUse?: string;
}

export interface Accepted {
  path: Cert[];
  crls: Crl[];
  /** The first of `path` answers the request. Otherwise it is the one that was there. */
  answers: boolean;
  /** What was taken, and how it differs from what was asked for. */
  report: string[];
}

/** The certificate that this import is about, or why there is none. */
function subjectOf({ certs }: Brought, { request, path: [last] }: Known, { metadata }: Desired): Cert | string {
  const isNew = (cert: Cert): boolean => cert.fingerprint !== last?.fingerprint;
  const [answer, second] = certs.filter((cert) => request && isKeyOf(request, cert) && isNew(cert));
  if (answer && second)
    return `Two of the certificates are for the key of the request, with the serial numbers ${answer.serialNumber} and ${second.serialNumber}. Give only the one that is to be used.`;
  if (answer) return answer;

  const fetch = `"perennial csr ${metadata.name}"`;
  const cure = request
    ? `Have the CA sign what ${fetch} prints now.`
    : `To get one, run "perennial renew ${metadata.name}" and then ${fetch}.`;
  const waits = request ? 'and not for that of the request which waits' : 'and no request waits';
  if (last && certs.some((cert) => isKeyOf(last, cert) && isNew(cert)))
    return `The certificate is for the key of an earlier request, ${waits}. ${cure}`;
  // Whatever has signed nothing here is meant as the answer.
  const below = [...certs, ...(last ? [last] : [])];
  const isAbove = (cert: Cert): boolean => isSelfSigned(cert) || below.some((child) => signed(cert, child));
  const stranger = certs.find((cert) => isNew(cert) && !isAbove(cert));
  if (stranger) return `The certificate ${describeCert(stranger)} is for another key, ${waits}. ${cure}`;
  if (!last && certs.length === 0)
    return 'A CRL needs its CA, and the operator has taken no answer yet. Give it together with the answer and its root.';
  return last ?? `No certificate here is for the key of the request. Give the CA's answer together with its root.`;
}

/** Every way up to a root. Each certificate is entered once, so a web of cross certificates costs no more than a list. */
function pathsFrom(start: Cert, pool: Cert[]): Cert[][] {
  const [paths, seen] = [[[start]], [start]];
  for (const path of paths) {
    const top = path.at(-1) ?? start;
    const parents = isSelfSigned(top) ? [] : pool.filter((cert) => !includesCert(seen, cert) && signed(cert, top));
    seen.push(...parents);
    paths.push(...parents.map((parent) => [...path, parent]));
  }
  return paths;
}

function whyBroken(top: Cert, pool: Cert[]): string {
  const namesake = pool.find((cert) => cert !== top && sameSubject(cert.subject, top.issuer));
  return namesake
    ? `The chain is broken: ${describeCert(top)} names ${describeCert(namesake)} as its signer, but the certificate of that name has another key. Add the one that did sign it.`
    : `The chain is broken: ${describeCert(top)} was signed by ${named(top.issuer)}, which is not among the files. Add that certificate, and all above it up to the root.`;
}

function pathOf(leaf: Cert, { certs, newRoot }: Brought, known: Known, now: number): Cert[] | string {
  // What was just brought goes before what is held, and what is valid before what is not.
  const all = distinctCerts([...certs, ...known.path.slice(1), ...known.formerRoots]);
  const pool = all.toSorted((a, b) => Number(validAt(b, now)) - Number(validAt(a, now)));
  const paths = pathsFrom(leaf, pool);
  const rootOf = (path: Cert[]): Cert => path.at(-1) ?? leaf;
  const whole = paths.filter((path) => path.length > 1 && isSelfSigned(rootOf(path)));
  if (!whole[0]) return whyBroken(rootOf(paths.at(-1) ?? []), pool);

  const [fixed, found] = [known.path.at(-1), rootOf(whole[0])];
  if (newRoot)
    return (
      whole.find((path) => rootOf(path).fingerprint === newRoot) ??
      `--new-root names ${newRoot}, but the chain ends at ${printed(found)}. Check both against the root at the CA.`
    );
  if (!fixed) {
    const other = whole.map(rootOf).find((root) => !sameSigner(root, found));
    const choice = other && `${printed(found)} and ${printed(other)}`;
    return choice ? `The chain leads to two roots, ${choice}. Choose one with --new-root.` : whole[0];
  }
  return (
    whole.find((path) => sameSigner(rootOf(path), fixed)) ??
    `The chain ends at another root, ${printed(found)}, than the one that is fixed, ${printed(fixed)}. If that is meant, compare the fingerprint with the root at the CA, and give it with --new-root.`
  );
}

function datesFault(path: Cert[], now: number): string | undefined {
  const [expired, early] = [
    path.find(({ notAfter }) => now >= notAfter),
    path.find(({ notBefore }) => now < notBefore),
  ];
  if (expired)
    return `${describeCert(expired)} expired at ${iso(expired.notAfter)}. Check the clock at the CA, and have it signed again.`;
  return (
    early &&
    `${describeCert(early)} is not valid until ${iso(early.notBefore)}. Check the clock at the CA, or import it again after that time.`
  );
}

/** Why clients would refuse it, or what it signs. */
function unfit(leaf: Cert, above: Cert[], desired: Desired, now: number): string | undefined {
  const [it, again] = [`The certificate ${describeCert(leaf)}`, 'Have it signed again'];
  if (desired.isCA && !leaf.isCA)
    return `${it} is not a CA: it lacks basicConstraints CA:TRUE. ${again} with that, or from a template for a subordinate CA.`;
  if (!desired.isCA && leaf.isCA) return `${it} is a CA, and spec.isCA is not set. ${again} with CA:FALSE.`;
  const [missing] = leaf.isCA ? [] : missingNames(desired, leaf);
  if (missing)
    return `${it} lacks the name "${missing}". ${again} with the names of the request (in OpenSSL, copy_extensions).`;
  const broken = chainFault([leaf, ...above], above) ?? chainWeakness(leaf.isCA ? [leaf] : []);
  if (broken) return `Clients would refuse this chain. ${broken}`;
  const notCA = above.find((cert) => !cert.isCA);
  if (notCA) return `The chain is broken: ${describeCert(notCA)} is not a CA. ${again} by one that is.`;
  const [signer = leaf] = leaf.isCA ? [leaf] : above;
  const read = authorityOf(signer, { pool: above, trusted: above.slice(-1) }, 'in the import', { now });
  return 'blocker' in read ? read.blocker.message : undefined;
}

/** Or why it is refused, as a sentence with the cure. */
export function judgeImport(brought: Brought, known: Known, desired: Desired, now: number): Accepted | string {
  const leaf = subjectOf(brought, known, desired);
  if (typeof leaf === 'string') return leaf;
  const answers =
    leaf.fingerprint !== known.path[0]?.fingerprint ||
    (!!known.request &&
      isKeyOf(known.request, leaf) &&
      includesCert(brought.certs, leaf) &&
      leaf.fingerprint !== known.inUse);
  const onlyCrls = brought.certs.length === 0 && !brought.newRoot;
  const path = onlyCrls ? known.path : pathOf(leaf, brought, known, now);
  if (typeof path === 'string') return path;
  const above = path.slice(1);
  const stray = brought.certs.filter((cert) => !includesCert([...path, ...known.path, ...known.formerRoots], cert));
  if (!answers && stray[0])
    return `${printed(stray[0])} has not signed the certificate in use. Give it together with the answer to a request.`;
  const fault = onlyCrls ? undefined : (datesFault(path, now) ?? unfit(leaf, above, desired, now));
  if (fault) return fault;

  const lists = judgeCrls(
    brought.crls,
    known.crls,
    distinctCerts([...above, ...known.path.slice(1), ...known.formerRoots]),
    now,
  );
  if (typeof lists === 'string') return lists;
  const revoked = revokedIn(path, lists.crls);
  if (revoked && (answers || !includesCert(known.path, revoked)))
    return `${describeCert(revoked)}, serial number ${revoked.serialNumber}, is on the CRL of its CA. Have it signed again.`;
  const report = [
    ...(answers ? describeAnswer(leaf, above, known.request?.subject, desired) : []),
    ...describeAbove(above, known.path, lists.crls),
    ...lists.report,
    ...(revoked && lists.report.length > 0
      ? ['The CRL revokes the certificate in use. Clients that check it refuse all below, until they have the next.']
      : []),
    ...stray.map((cert) => `${describeCert(cert)} is not part of the chain, and was left out.`),
  ];
  return { path, crls: lists.crls, answers, report };
}
