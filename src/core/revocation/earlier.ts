/** The notes by which a Certificate's earlier certificates can still be revoked. They are written with each new one. */
import { createHmac } from 'node:crypto';
import { iso } from '../../api/time.ts';
import { certFromBase64, type Cert } from '../../pki/cert.ts';
import { isKeyOf, isSelfSigned, signed } from '../../pki/chain.ts';
import { PrivateKey } from '../../pki/private-key.ts';
import type { Ref } from '../../runtime/store.ts';
import { surelyPast } from '../../runtime/time.ts';
import type { Authority } from '../ca/authority.ts';
import type { Input } from '../certificate/input.ts';
import type { Desired } from '../request/desired.ts';
import type { Current } from '../secret/current.ts';
import type { Note, SecretRecord } from '../secret/record.ts';
import { signerId } from './list.ts';

export const mostEarlier = 16;
/** Of the certificates themselves, together. */
const mostBytes = 32 * 1024;

/** Gives the MAC of a text, under a key that stays with the issuer. */
export type Seal = (text: string) => string;

export const sealWith =
  (key: Buffer): Seal =>
  (text) =>
    createHmac('sha256', key).update(`note ${text}`).digest('base64url').slice(0, 22);

/** The same however the key is encoded. */
export function sealOf(key: PrivateKey): Seal {
  let seal: Seal | undefined;
  return (text) => (seal ??= sealWith(Buffer.from(key.object.export({ format: 'jwk' }).d ?? '')))(text);
}

/** The part of an open issuer that notes depend on. */
export interface Notary {
  authority?: Authority;
  origin?: string;
  seal?: Seal;
}

export const signerIn = ({ authority, origin }: Notary): string | undefined =>
  authority ? signerId(authority.signer) : origin;
const isServer = ({ authority }: Notary): boolean => !authority || authority.remote === true;
const printOf = ({ fingerprint }: Cert): string => fingerprint.slice(0, 32);

const sealed = ({ namespace, name }: Ref, { issuer, serial, until, signer, print }: Note): string =>
  JSON.stringify([issuer, namespace, name, serial, until, signer, print]);

/** For a certificate that is known to be this issuer's and this Certificate's. */
export function noteOf({ metadata, issuer }: Desired, leaf: Cert, notary: Notary): Note {
  const print = isServer(notary) ? printOf(leaf) : undefined;
  const note = { serial: leaf.serialNumber, until: leaf.notAfter, issuer, signer: signerIn(notary), print };
  return { ...note, mac: notary.seal?.(sealed(metadata, note)) };
}

/** For one that has none: it was adopted, or is from a release that wrote none. Its key shows whose it is. */
export function lateNote({ desired, current }: Input, notary: Notary): Note[] {
  const { leaf, key, record } = current;
  if (!leaf || !key || record?.signed || !isKeyOf(key, leaf)) return [];
  const { authority, origin } = notary;
  const isTheirs = authority ? signed(authority.signer, leaf) : origin !== undefined && record?.origin === origin;
  return isTheirs ? [noteOf(desired, leaf, notary)] : [];
}

export function certOf({ der, print }: Note): Cert | undefined {
  const cert = der === undefined ? undefined : certFromBase64(der);
  return cert && printOf(cert) === print ? cert : undefined;
}

/** What the Secret holds or held before `leaf`. */
function outgoing({ desired, current, notes = [] }: Input, leaf: Cert): Note[] {
  const { leaf: old, lastRecord } = current;
  const { signed: own, withdrawn, fingerprint } = lastRecord ?? {};
  const isRevoked = withdrawn?.revoked && withdrawn.fingerprint === fingerprint;
  const found = own && !isRevoked ? [own] : [];
  if (!old || old.fingerprint === leaf.fingerprint || isSelfSigned(old)) return found;
  if (isRevoked && old.fingerprint === fingerprint) return [];
  const bare = {
    serial: old.serialNumber.slice(0, 64),
    until: old.notAfter,
    issuer: current.record?.issuer ?? desired.issuer,
  };
  const note: Note = [...found, ...notes].find(({ serial }) => serial === old.serialNumber) ?? bare;
  const der = note.print && old.der.toString('base64');
  return [{ ...note, der, revision: current.record?.revision }, ...found];
}

/** The part of the record for a certificate that takes the place of the last. */
export function notesFor(input: Input, leaf: Cert): Pick<SecretRecord, 'signed' | 'earlier' | 'unnoted'> {
  const { desired, current, revision, notes } = input;
  const { lastRecord } = current;
  const past = surelyPast(input);
  const known = [...outgoing(input, leaf), ...(lastRecord?.earlier ?? [])];
  const isLeaf = ({ serial }: Note): boolean => serial === leaf.serialNumber;
  const live = known.filter(
    (note, index) =>
      past < note.until && !isLeaf(note) && known.findIndex(({ serial }) => serial === note.serial) === index,
  );
  let bytes = 0;
  const earlier = live
    .slice(0, mostEarlier)
    .map((note) => ((bytes += note.der?.length ?? 0) > mostBytes ? { ...note, der: undefined } : note));
  // The record went with the Secret, or never had notes.
  const isGap =
    !isSelfSigned(leaf) && (lastRecord ? predatesNotes(current) : revision > Number(current.leaf !== undefined));
  const gapUntil = (current.leaf?.notBefore ?? input.now) + desired.duration;
  const unnoted = Math.max(
    lastRecord?.unnoted ?? 0,
    isGap ? gapUntil : 0,
    ...live.slice(mostEarlier).map(({ until }) => until),
  );
  return { signed: notes?.find(isLeaf) ?? known.find(isLeaf), earlier, unnoted: past < unnoted ? unnoted : undefined };
}

const predatesNotes = ({ lastRecord: last, leaf }: Current): boolean =>
  !!last && last.revision > 1 && !last.signed && !last.earlier && !last.unnoted && !(leaf && isSelfSigned(leaf));

/** Why there may be more than the record has. */
export function gapIn(desired: Desired, current: Current, now: number): string | undefined {
  const guess = predatesNotes(current) ? (current.leaf?.notBefore ?? now) + desired.duration : 0;
  const until = current.lastRecord?.unnoted ?? guess;
  if (now >= until) return undefined;
  return `There may be earlier ones that are not noted, valid until ${iso(until)} at most. Find them in the issuance log, and use "perennial revoke --serial".`;
}

/** Why a note cannot be acted on by the issuer that it names. */
export function whyNotRevocable(certificate: Ref, note: Note, notary: Notary): string | undefined {
  if (note.signer !== undefined && note.signer !== signerIn(notary) && !(isServer(notary) && certOf(note)))
    return isServer(notary)
      ? 'Its issuer has another CA or server now.'
      : 'An earlier CA signed it, and that key is gone.';
  if (note.mac !== undefined && note.mac === notary.seal?.(sealed(certificate, note))) return undefined;
  return 'Its note has no valid MAC, so nothing shows that it was issued to this Certificate. If it was, use "perennial revoke --serial".';
}

/** How the message of the condition RevokedAll begins, so that whoever asked knows their answer. */
export const answerTo = (request = ''): string => `For the request "${request}": `;
