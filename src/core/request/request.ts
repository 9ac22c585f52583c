/** What the next certificate will say, and whether its issuer could sign that. */
import { isTheirs, unmarked } from '../../api/cert-manager.ts';
import type { Diagnostic } from '../../api/reasons.ts';
import { isKeyOf } from '../../pki/chain.ts';
import { forbidden } from '../../pki/constraints.ts';
import { extendedUsages, type Extensions } from '../../pki/extensions.ts';
import type { PrivateKey } from '../../pki/private-key.ts';
import { describeKey, type KeyType } from '../../pki/public-key.ts';
import type { Template } from '../../pki/sign.ts';
import { schemes } from '../../pki/signature.ts';
import { attributes, encodeSubject } from '../../pki/subject.ts';
import { renames } from '../certificate/checks.ts';
import type { Input } from '../certificate/input.ts';
import { validityOf } from '../certificate/schedule.ts';
import { nameFields } from './desired.ts';
import { denial } from './policy.ts';

type Request = Pick<Input, 'desired' | 'current' | 'issuer' | 'policy'>;

function subjectOf(input: Request): Buffer {
  const { desired, current, issuer } = input;
  // A CA keeps its name to the byte, whoever first encoded it: Java refuses a cross certificate between two names.
  const { leaf } = current;
  if (leaf?.isCA && desired.isCA && !renames(input, leaf)) return leaf.subject;
  // Java refuses an empty issuer name.
  const needsName = desired.subject.length === 0 && (desired.isCA || issuer.kind === 'self-signed');
  const { name } = desired.metadata;
  // cert-manager would reissue for a common name that the spec lacks.
  const filler = { oid: isTheirs(name) ? attributes.OU : attributes.CN, value: unmarked(name).slice(0, 64) };
  return encodeSubject(needsName ? [[filler]] : desired.subject);
}

function defaultUsages(isCA: boolean, { algorithm }: KeyType): Pick<Extensions, 'keyUsages' | 'extendedUsages'> {
  if (isCA) return { keyUsages: ['digital signature', 'cert sign', 'crl sign'], extendedUsages: [] };
  return {
    keyUsages: algorithm === 'RSA' ? ['digital signature', 'key encipherment'] : ['digital signature'],
    // macOS refuses a server without "server auth".
    extendedUsages: [extendedUsages['server auth'], extendedUsages['client auth']],
  };
}

export function templateOf(input: Input, key: PrivateKey): Template {
  const { desired, current, issuer, now } = input;
  const { names, isCA, nameConstraints, usages = defaultUsages(isCA, key.type) } = desired;
  return {
    subject: subjectOf(input),
    publicKey: key.publicKey,
    // What a CA has signed names its key id, so that stays for as long as the key does.
    subjectKeyId: isCA && current.leaf?.isCA && isKeyOf(key, current.leaf) ? current.leaf.subjectKeyId : undefined,
    names,
    isCA,
    nameConstraints,
    ...usages,
    ...validityOf(desired.duration, now, issuer.kind === 'ca' ? issuer.authority.notAfter : undefined),
    scheme: desired.spec.signatureAlgorithm,
  };
}

/** Why signing would only make a certificate that clients refuse. Trying again cannot help, so it is not a failure. */
export function refusalOf(input: Request, key: KeyType): Diagnostic | undefined {
  const { desired, issuer } = input;
  const refuse = (message: string): Diagnostic => ({ reason: 'RequestRefused', message, warning: true });
  const { policy } = input;
  const denied =
    policy && denial(policy, { ...desired, subject: subjectOf(input), namespace: desired.metadata.namespace ?? '' });
  if (denied) return { reason: 'PolicyDenied', warning: true, message: `The policy of ${desired.issuer} ${denied}` };
  const signerKey = issuer.kind === 'ca' ? issuer.authority.signer.publicKey.type : key;
  const scheme = desired.spec.signatureAlgorithm;
  if (scheme && ![key.algorithm, signerKey?.algorithm].includes(schemes[scheme].key)) {
    return refuse(
      `spec.signatureAlgorithm "${scheme}" needs an ${schemes[scheme].key} key, but ${describeKey(signerKey)} would sign. Remove it, or set spec.privateKey.algorithm.`,
    );
  }
  if (issuer.kind !== 'ca') return undefined;
  if (!desired.isCA && desired.subject.length + desired.names.length === 0) {
    return refuse('spec names nobody. Add dnsNames, ipAddresses, uris, emailAddresses, otherNames or a commonName.');
  }
  const { by, name, why } = forbidden({ ...desired, subject: subjectOf(input) }, issuer.authority.path) ?? {};
  if (!by) return undefined;
  const listed = Object.entries(nameFields).find(
    ([type]) => name && type === name.type && desired.names.includes(name),
  );
  const field = name
    ? `spec.${listed?.[1] ?? (name.type === 'dns' ? 'commonName' : 'subject')} "${name.value}"`
    : desired.isCA
      ? 'spec.isCA'
      : 'spec.issuerRef';
  return refuse(`${field} is not allowed: ${why}. Change it, or use another issuer.`);
}
