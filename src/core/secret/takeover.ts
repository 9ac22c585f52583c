/** What passing a Secret between cert-manager and Perennial takes, in either direction, so that nothing is reissued. */
import { certManager } from '../../api/cert-manager.ts';
import type { Cert } from '../../pki/cert.ts';
import { anchorOf } from '../../pki/chain.ts';
import { normalise, type Name } from '../../pki/names.ts';
import { recent } from '../../pki/recent.ts';
import { attributes, readSubject, valuesOf, type Subject } from '../../pki/subject.ts';
import type { Authority } from '../ca/authority.ts';
import type { Input } from '../certificate/input.ts';
import { isExternal } from '../references.ts';
import { shortHash } from '../request/summary.ts';
import { holderIn, isHeldBy } from './claim.ts';

export type Known = Pick<Input, 'desired' | 'current'>;

const noted = ({ current }: Known, name: string): string | undefined =>
  current.secret?.metadata.annotations?.[`${certManager}/${name}`];

/** The Secret was written for a Certificate of this name, of either group and by either program. */
export function writtenForNamesake(known: Known): boolean {
  const { name } = known.desired.metadata;
  const holder = holderIn(known.current.secret);
  return holder
    ? holder.kind === known.desired.kind && holder.name === name
    : noted(known, 'certificate-name') === name;
}

/** cert-manager issued it, and spec.issuerRef has changed since. */
export function fromAnotherIssuer(known: Known): boolean {
  const [kind, group, name] = ['kind', 'group', 'name'].map((part) => noted(known, `issuer-${part}`));
  const issuer = `${kind || 'Issuer'}${isExternal({ group }) ? `.${group ?? ''}` : ''}/${name ?? ''}`;
  return !known.current.record && name !== undefined && issuer !== known.desired.issuer;
}

/** cert-manager lets a name move between the common name and the DNS names, as CAs do. */
function looseNames(names: Name[], subject: Subject): string {
  const common = valuesOf(subject, attributes.CN).map((name) => `dns ${normalise.dns(name) ?? name}`);
  const listed = names.filter(({ type }) => type !== 'other').map(({ type, value }) => `${type} ${value}`);
  return [...new Set([...common, ...listed])].sort().join();
}

/** Whether the certificate is just being taken over, and cert-manager would keep it. Then so do we, until its renewal. */
export function isHandedOver(known: Known, leaf: Cert): boolean {
  const { desired, current } = known;
  const moved = writtenForNamesake(known) && !isHeldBy(current.secret, desired);
  const theirs = !current.record && (desired.dialect.shared || noted(known, 'certificate-name') !== undefined);
  if (!(moved || theirs) || leaf.isCA !== desired.isCA || fromAnotherIssuer(known)) return false;
  const { algorithm, size } = desired.spec.privateKey ?? {};
  const key = leaf.publicKey.type;
  if ((algorithm ?? size) && (key?.algorithm !== desired.key.algorithm || (size && key.size !== desired.key.size)))
    return false;
  const subject = readSubject(leaf.subject);
  // One that had no subject has the Certificate's name, if it was issued in our own group.
  const filledIn =
    moved && desired.subject.length === 0 && looseNames(leaf.names, []) === looseNames(desired.names, []);
  const literal = desired.spec.literalSubject ? [] : desired.subject;
  const asked = [looseNames(desired.names, desired.subject), looseNames(desired.names, literal)];
  return filledIn || asked.includes(looseNames(leaf.names, subject));
}

export const authorityId = recent(16, ({ signer, roots }: Authority) =>
  shortHash([signer, ...roots].map(({ fingerprint }) => fingerprint)),
);

/**
 * Whether the files that cert-manager wrote stay as they are. It never updates them between renewals, so they may be from
 * an earlier CA. They stay for as long as they verify and the issuer's CA does not change.
 */
export function keepsInherited(input: Input, authority: Authority, leaf: Cert): boolean {
  const { current, now } = input;
  const inherited = current.record
    ? current.record.inherited === authorityId(authority) && !current.altered
    : noted(input, 'certificate-name') !== undefined && isHandedOver(input, leaf);
  return inherited && anchorOf(leaf, current.chain, current.roots, now) !== undefined;
}
