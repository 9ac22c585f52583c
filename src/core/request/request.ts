/** What the next certificate will say, and whether its issuer could sign that. */
import { warning, type Diagnostic } from '../../api/reasons.ts';
import type { Cert } from '../../pki/cert.ts';
import { isKeyOf, isSelfSigned } from '../../pki/chain.ts';
import { allowsUsage, describeLimit, usageName } from '../../pki/constraints.ts';
import { only, sequence } from '../../pki/der.ts';
import { extendedUsages } from '../../pki/extensions.ts';
import { describeKey, keyIdOf, type KeyType } from '../../pki/public-key.ts';
import type { Template } from '../../pki/sign.ts';
import { schemes } from '../../pki/signature.ts';
import { attributes, encodeSubject, sameSubject } from '../../pki/subject.ts';
import type { Authority } from '../ca/authority.ts';
import { renames } from '../certificate/checks.ts';
import type { Input } from '../certificate/input.ts';
import type { HeldKey } from '../secret/key-ref.ts';
import { nameFields, type Desired, type Usages } from './desired.ts';
import { denialOf, type Denial } from './policy.ts';
import { hashRefusal } from './provider-limits.ts';

type Request = Pick<Input, 'desired' | 'current' | 'issuer' | 'policy' | 'trustDomain'>;

function subjectOf(input: Request): Buffer {
  const { desired, current, issuer } = input;
  // A CA keeps its name to the byte, whoever first encoded it: Java refuses a cross certificate between two names.
  const { leaf } = current;
  if (leaf?.isCA && desired.isCA && !renames(input, leaf)) return leaf.subject;
  // Java refuses an empty issuer name.
  const needsName = desired.subject.length === 0 && (desired.isCA || issuer.kind === 'self-signed');
  const filler = { oid: desired.dialect.filler, value: desired.metadata.name.slice(0, 64) };
  return encodeSubject(needsName ? [[filler]] : desired.subject);
}

/**
 * OpenSSL takes a root that has no key id for the issuer of all that bears its name, and looks no further. So a successor
 * with another key needs another name, or older copies would refuse what it signs.
 */
function distinctSubject(subject: Buffer, { desired, current }: Input, key: HeldKey): Buffer {
  const shadows = (root: Cert | undefined): boolean =>
    !!root?.isCA &&
    !root.subjectKeyId &&
    sameSubject(root.subject, subject) &&
    !isKeyOf(key, root) &&
    isSelfSigned(root);
  if (!desired.isCA || ![current.leaf, ...current.roots].some(shadows)) return subject;
  const mark = encodeSubject([[{ oid: attributes.SERIALNUMBER, value: keyIdOf(key.publicKey).toString('hex', 0, 4) }]]);
  return sequence(only(subject).body, only(mark).body);
}

// macOS refuses a server without "server auth".
const tlsUsages: string[] = [extendedUsages['server auth'], extendedUsages['client auth']];

/** What an external issuer or an offline CA signed with last time says nothing of the next. */
const authorityFor = ({ desired, issuer }: Request): Authority | undefined =>
  issuer.kind === 'ca' && !desired.external && !issuer.authority.offline ? issuer.authority : undefined;

/** A sentence, if a leaf that names no usages lacks one of the usual two because of its CA. */
export function narrowedUsages(input: Request, leaf: Cert): string | undefined {
  if (input.desired.usages ?? (leaf.isCA || leaf.extendedUsages.length === 0)) return undefined;
  const id = tlsUsages.find((one) => !leaf.extendedUsages.includes(one));
  const ca = id && authorityFor(input)?.path.find((cert) => !allowsUsage(cert, id));
  return ca ? `It has no "${usageName(id)}", because ${describeLimit(ca)}.` : undefined;
}

function defaultUsages(input: Request, { algorithm }: KeyType): Usages {
  if (input.desired.isCA) return { keyUsages: ['digital signature', 'cert sign', 'crl sign'], extendedUsages: [] };
  const path = authorityFor(input)?.path ?? [];
  const allowed = tlsUsages.filter((id) => path.every((ca) => allowsUsage(ca, id)));
  return {
    keyUsages: algorithm === 'RSA' ? ['digital signature', 'key encipherment'] : ['digital signature'],
    // If the CA allows neither, asking for both has it refused by that cause.
    extendedUsages: allowed.length > 0 ? allowed : tlsUsages,
  };
}

/** All but its dates, which are set when it is signed. */
export type Undated = Omit<Template, 'notBefore' | 'notAfter'>;

export function templateOf(input: Input, key: HeldKey): Undated {
  const { desired, current } = input;
  const { names, isCA, nameConstraints, usages = defaultUsages(input, key.type) } = desired;
  return {
    subject: distinctSubject(subjectOf(input), input, key),
    publicKey: key.publicKey,
    // What a CA has signed names its key id, so that stays for as long as the key does.
    subjectKeyId: isCA && current.leaf?.isCA && isKeyOf(key, current.leaf) ? current.leaf.subjectKeyId : undefined,
    names,
    isCA,
    nameConstraints,
    ...usages,

    scheme: desired.spec.signatureAlgorithm,
  };
}

/** A denial in terms of the spec. */
export function describeDenial(desired: Desired, { by, name, why }: Denial): Diagnostic {
  if (by === 'policy') return warning('PolicyDenied', `The policy of ${desired.issuer} ${why}`);
  const refuse = (field: string): Diagnostic =>
    warning('RequestRefused', `spec.${field} is not allowed: ${why}. Change it, or use another issuer.`);
  if (by === 'usages') return refuse('usages');
  if (!name) return refuse(desired.isCA ? 'isCA' : 'issuerRef');
  const isListed = desired.names.some(({ type, value }) => type === name.type && value === name.value);
  const [, list] = Object.entries(nameFields).find(([type]) => isListed && type === name.type) ?? [];
  return refuse(`${list ?? (name.type === 'dns' ? 'commonName' : 'subject')} "${name.value}"`);
}

/** Why signing would only make a certificate that clients refuse. Trying again cannot help, so it is not a failure. */
export function refusalOf(input: Request, key: KeyType): Diagnostic | undefined {
  const { desired } = input;
  const { metadata, spec, subject, names, isCA, duration, usages = defaultUsages(input, key) } = desired;
  const authority = authorityFor(input);
  const asked = {
    namespace: metadata.namespace ?? '',
    subject: subjectOf(input),
    names,
    isCA,
    duration,
    key,
    ...usages,
  };
  const denied = denialOf(asked, input, authority);
  if (denied) return describeDenial(desired, denied);

  const refuse = (message: string): Diagnostic => warning('RequestRefused', message);
  const [scheme, signerKey] = [spec.signatureAlgorithm, authority ? authority.signer.publicKey.type : key];
  if (scheme && ![key.algorithm, signerKey?.algorithm].includes(schemes[scheme].key)) {
    const fault = `needs an ${schemes[scheme].key} key, but ${describeKey(signerKey)} would sign`;
    return refuse(`spec.signatureAlgorithm "${scheme}" ${fault}. Remove it, or set spec.privateKey.algorithm.`);
  }
  const unable = authority?.onlyHash && hashRefusal(scheme, authority.onlyHash, 'the key of its CA');
  if (unable) return refuse(unable);
  if (!(authority ?? desired.external) || isCA || subject.length + names.length > 0) return undefined;
  return refuse('spec names nobody. Add dnsNames, ipAddresses, uris, emailAddresses, otherNames or a commonName.');
}
