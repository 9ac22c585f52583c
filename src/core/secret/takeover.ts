/** What passing a Secret between cert-manager and Perennial takes, in either direction, so that nothing is reissued. */
import { certManager, isTheirs, unmarked } from '../../api/cert-manager.ts';
import type { Cert } from '../../pki/cert.ts';
import { anchorOf } from '../../pki/chain.ts';
import { normalise, type Name } from '../../pki/names.ts';
import { recent } from '../../pki/recent.ts';
import { attributes, readSubject, valuesOf, type Subject } from '../../pki/subject.ts';
import type { Authority } from '../ca/authority.ts';
import type { Situation } from '../certificate/input.ts';
import type { Wanted } from '../request/desired.ts';
import { shortHash } from '../request/summary.ts';
import { markedHolder } from './claim.ts';

export type Known = Pick<Situation, 'wanted' | 'stored'>;

const noted = ({ stored }: Known, name: string): string | undefined =>
  stored.secret?.metadata.annotations?.[`${certManager}/${name}`];

/** The Secret was written for a Certificate of this name, of either group and by either program. */
export function writtenForNamesake(known: Known): boolean {
  const name = unmarked(known.wanted.metadata.name);
  const holder = markedHolder(known.stored.secret);
  return holder ? unmarked(holder) === `Certificate/${name}` : noted(known, 'certificate-name') === name;
}

/** cert-manager issued it, and spec.issuerRef has changed since. */
export const fromAnotherIssuer = (known: Known): boolean =>
  !known.stored.record &&
  noted(known, 'issuer-name') !== undefined &&
  `${noted(known, 'issuer-kind') || 'Issuer'}/${noted(known, 'issuer-name') ?? ''}` !== known.wanted.issuer;

/** cert-manager lets a name move between the common name and the DNS names, as CAs do. */
function looseNames(names: Name[], subject: Subject): string {
  const common = valuesOf(subject, attributes.CN).map((name) => `dns ${normalise.dns(name) ?? name}`);
  const listed = names.filter(({ type }) => type !== 'other').map(({ type, value }) => `${type} ${value}`);
  return [...new Set([...common, ...listed])].sort().join();
}

/** Whether the certificate is just being taken over, and cert-manager would keep it. Then so do we, until its renewal. */
export function isHandedOver(known: Known, leaf: Cert): boolean {
  const { wanted, stored } = known;
  const moved = writtenForNamesake(known) && markedHolder(stored.secret) !== `Certificate/${wanted.metadata.name}`;
  const theirs = !stored.record && (isTheirs(wanted.metadata.name) || noted(known, 'certificate-name') !== undefined);
  if (!(moved || theirs) || leaf.isCA !== wanted.isCA || fromAnotherIssuer(known)) return false;
  const { algorithm, size } = wanted.spec.privateKey ?? {};
  const key = leaf.publicKey.type;
  if ((algorithm ?? size) && (key?.algorithm !== wanted.key.algorithm || (size && key.size !== wanted.key.size)))
    return false;
  const subject = readSubject(leaf.subject);
  // One that had no subject has the Certificate's name, if it was issued in our own group.
  const filledIn = moved && wanted.subject.length === 0 && looseNames(leaf.names, []) === looseNames(wanted.names, []);
  const literal = wanted.spec.literalSubject ? [] : wanted.subject;
  const asked = [looseNames(wanted.names, wanted.subject), looseNames(wanted.names, literal)];
  return filledIn || asked.includes(looseNames(leaf.names, subject));
}

export const authorityId = recent(16, ({ signer, roots }: Authority) =>
  shortHash([signer, ...roots].map(({ fingerprint }) => fingerprint)),
);

/**
 * Whether the files that cert-manager wrote stay as they are. It never updates them between renewals, so they may be from
 * an earlier CA. They stay for as long as they verify and the issuer's CA does not change.
 */
export function keepsInherited(situation: Situation, authority: Authority, leaf: Cert): boolean {
  const { stored, now } = situation;
  const inherited = stored.record
    ? stored.record.inherited === authorityId(authority) && !stored.altered
    : noted(situation, 'certificate-name') !== undefined && isHandedOver(situation, leaf);
  return inherited && anchorOf(leaf, stored.chain, stored.roots, now) !== undefined;
}

/** What cert-manager looks for on a Secret. Without these, it would reissue after a move back. */
export function theirMetadata(
  { metadata, spec }: Wanted,
  leaf: Cert,
  issuer: string,
): Record<'labels' | 'annotations', Record<string, string>> {
  if (!isTheirs(metadata.name)) return { labels: {}, annotations: {} };
  const listed = (type: Name['type']): string =>
    leaf.names.flatMap((name) => (name.type === type ? [name.value] : [])).join();
  const [kind = '', name = ''] = issuer.split('/');
  const notes = {
    'certificate-name': unmarked(metadata.name),
    'issuer-name': name,
    'issuer-kind': kind,
    'issuer-group': spec.issuerRef.group ?? certManager,
    'common-name': valuesOf(readSubject(leaf.subject), attributes.CN).at(-1) ?? '',
    'alt-names': listed('dns'),
    'ip-sans': listed('ip'),
    'uri-sans': listed('uri'),
  };
  return {
    labels: { [`controller.${certManager}/fao`]: 'true' },
    annotations: Object.fromEntries(Object.entries(notes).map(([note, value]) => [`${certManager}/${note}`, value])),
  };
}
