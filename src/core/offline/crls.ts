/** The CRLs of an offline CA. Nothing here can sign them again, so they are only carried along and watched. */
import { warning, type Diagnostic } from '../../api/reasons.ts';
import { day, iso } from '../../api/time.ts';
import { describeCert, type Cert } from '../../pki/cert.ts';
import { signedCrl, type Crl } from '../../pki/crl.ts';
import { formatSubject, readSubject, sameSubject } from '../../pki/subject.ts';
import { serialId } from '../revocation/list.ts';

const isOlder = (a: Crl, b: Crl): boolean =>
  a.number > 0n && b.number > 0n && a.number !== b.number ? a.number < b.number : a.thisUpdate < b.thisUpdate;

/** The lists to hold from now on, one for each CA, or why those that were brought are refused. */
export function judgeCrls(
  brought: Crl[],
  held: Crl[],
  cas: Cert[],
  now: number,
): { crls: Crl[]; report: string[] } | string {
  let crls = held;
  const report: string[] = [];
  for (const crl of brought) {
    const it = `The CRL of "${formatSubject(readSubject(crl.issuer))}"`;
    const ca = cas.find((cert) => signedCrl(cert, crl));
    if (!ca) return `${it} was signed by no CA of this chain. Give the CRL of this root, or leave it out.`;
    if (crl.delta) return `${it} is a delta CRL, which lists only changes. Give the full one.`;
    if (now >= crl.nextUpdate) return `${it} expired at ${iso(crl.nextUpdate)}. Have the CA make a new one.`;
    if (now < crl.thisUpdate)
      return `${it} is not valid until ${iso(crl.thisUpdate)}. Check the clock at the CA, or import it again after that time.`;
    const last = crls.find((one) => signedCrl(ca, one));
    if (last?.der.equals(crl.der)) continue;
    if (last && isOlder(crl, last))
      return `${it} is older than the one of ${iso(last.thisUpdate)}, and could undo a revocation. Give the newest, or leave it out.`;
    crls = [...crls.filter((one) => one !== last), crl];
    report.push(`${it} is good until ${iso(crl.nextUpdate)}.`);
  }
  // Of the lists that fit a name, OpenSSL takes the newest.
  const vague = crls.find(
    (crl) =>
      !crl.hasKeyId &&
      crls.some(
        (other) =>
          other !== crl &&
          sameSubject(other.issuer, crl.issuer) &&
          (!other.hasKeyId || other.thisUpdate <= crl.thisUpdate),
      ),
  );
  if (vague && report.length > 0)
    return `Two CAs are called "${formatSubject(readSubject(vague.issuer))}", and the CRL of ${iso(vague.thisUpdate)} does not say whose it is, so clients would take the wrong one. Make the CRLs with an authorityKeyIdentifier, or give the new CA another name.`;
  return { crls, report };
}

/** The first certificate of a path that the CA above it has revoked. */
export const revokedIn = (path: Cert[], crls: Crl[]): Cert | undefined =>
  path.find((cert, index) => {
    const [ca, serial] = [path[index + 1], serialId(cert.serialNumber)];
    return ca && crls.some((crl) => crl.serialNumbers.some((one) => serialId(one) === serial) && signedCrl(ca, crl));
  });

/** A visit to the safe takes weeks to arrange. */
const noticeTime = ({ thisUpdate, nextUpdate }: Crl): number =>
  Math.ceil(nextUpdate - Math.min((nextUpdate - thisUpdate) / 3, 60 * day));

/** Of the list that ends first among those of `cas`. `command` is how to import the next. */
export function watchCrls(
  cas: Cert[],
  crls: Crl[],
  command: string,
  now: number,
): { nextUpdate?: number; concern?: Diagnostic; times: number[] } {
  const own = cas.flatMap((ca) => crls.filter((crl) => signedCrl(ca, crl)).map((crl) => ({ ca, crl })));
  own.sort((a, b) => a.crl.nextUpdate - b.crl.nextUpdate);
  const due = own.find(({ crl }) => now >= noticeTime(crl));
  const watched = {
    nextUpdate: own[0]?.crl.nextUpdate,
    times: own.flatMap(({ crl }) => [noticeTime(crl), crl.nextUpdate]),
  };
  if (!due) return watched;
  const [it, end] = [`The CRL of ${describeCert(due.ca)}`, iso(due.crl.nextUpdate)];
  const cure = `Make a new one at the CA, and run: ${command}`;
  const concern =
    now < due.crl.nextUpdate
      ? warning('CrlExpiring', `${it} expires at ${end}. ${cure}`)
      : warning('CrlExpired', `${it} expired at ${end}, so clients that check it refuse all below. ${cure}`);
  return { ...watched, concern };
}
