/** What the next certificate will say, and whether its issuer could sign that. */
import { isTheirs, unmarked } from '../../api/cert-manager.ts';
import { isKeyOf } from '../../pki/chain.ts';
import { forbidden } from '../../pki/constraints.ts';
import { extendedUsages, type Extensions } from '../../pki/extensions.ts';
import type { PrivateKey } from '../../pki/private-key.ts';
import { describeKey, type KeyType } from '../../pki/public-key.ts';
import type { Template } from '../../pki/sign.ts';
import { schemes } from '../../pki/signature.ts';
import { attributes, encodeSubject } from '../../pki/subject.ts';
import { renames } from '../certificate/checks.ts';
import type { Hold, Situation } from '../certificate/input.ts';
import { validityOf } from '../certificate/schedule.ts';
import { nameFields } from './desired.ts';
import { denial } from './policy.ts';

type Request = Pick<Situation, 'wanted' | 'stored' | 'issuer' | 'policy'>;

function subjectOf(situation: Request): Buffer {
  const { wanted, stored, issuer } = situation;
  // A CA keeps its name to the byte, whoever first encoded it: Java refuses a cross certificate between two names.
  const { leaf } = stored;
  if (leaf?.isCA && wanted.isCA && !renames(situation, leaf)) return leaf.subject;
  // Java refuses an empty issuer name.
  const needsName = wanted.subject.length === 0 && (wanted.isCA || issuer.kind === 'self-signed');
  const { name } = wanted.metadata;
  // cert-manager would reissue for a common name that the spec lacks.
  const filler = { oid: isTheirs(name) ? attributes.OU : attributes.CN, value: unmarked(name).slice(0, 64) };
  return encodeSubject(needsName ? [[filler]] : wanted.subject);
}

function defaultUsages(isCA: boolean, { algorithm }: KeyType): Pick<Extensions, 'keyUsages' | 'extendedUsages'> {
  if (isCA) return { keyUsages: ['digital signature', 'cert sign', 'crl sign'], extendedUsages: [] };
  return {
    keyUsages: algorithm === 'RSA' ? ['digital signature', 'key encipherment'] : ['digital signature'],
    // macOS refuses a server without "server auth".
    extendedUsages: [extendedUsages['server auth'], extendedUsages['client auth']],
  };
}

export function templateOf(situation: Situation, key: PrivateKey): Template {
  const { wanted, stored, issuer, now } = situation;
  const { names, isCA, nameConstraints, usages = defaultUsages(isCA, key.type) } = wanted;
  return {
    subject: subjectOf(situation),
    publicKey: key.publicKey,
    // What a CA has signed names its key id, so that stays for as long as the key does.
    subjectKeyId: isCA && stored.leaf?.isCA && isKeyOf(key, stored.leaf) ? stored.leaf.subjectKeyId : undefined,
    names,
    isCA,
    nameConstraints,
    ...usages,
    ...validityOf(wanted.duration, now, issuer.kind === 'ca' ? issuer.authority.notAfter : undefined),
    scheme: wanted.spec.signatureAlgorithm,
  };
}

/** Why signing would only make a certificate that clients refuse. Trying again cannot help, so it is not a failure. */
export function refusalOf(situation: Request, key: KeyType): Hold | undefined {
  const { wanted, issuer } = situation;
  const refuse = (message: string): Hold => ({ reason: 'RequestRefused', message, warning: true });
  const { policy } = situation;
  const denied =
    policy && denial(policy, { ...wanted, subject: subjectOf(situation), namespace: wanted.metadata.namespace ?? '' });
  if (denied) return { reason: 'PolicyDenied', warning: true, message: `The policy of ${wanted.issuer} ${denied}` };
  const signerKey = issuer.kind === 'ca' ? issuer.authority.signer.publicKey.type : key;
  const scheme = wanted.spec.signatureAlgorithm;
  if (scheme && ![key.algorithm, signerKey?.algorithm].includes(schemes[scheme].key)) {
    return refuse(
      `spec.signatureAlgorithm "${scheme}" needs an ${schemes[scheme].key} key, but ${describeKey(signerKey)} would sign. Remove it, or set spec.privateKey.algorithm.`,
    );
  }
  if (issuer.kind !== 'ca') return undefined;
  if (!wanted.isCA && wanted.subject.length + wanted.names.length === 0) {
    return refuse('spec names nobody. Add dnsNames, ipAddresses, uris, emailAddresses, otherNames or a commonName.');
  }
  const { by, name, why } = forbidden({ ...wanted, subject: subjectOf(situation) }, issuer.authority.path) ?? {};
  if (!by) return undefined;
  const listed = Object.entries(nameFields).find(([type]) => name && type === name.type && wanted.names.includes(name));
  const field = name
    ? `spec.${listed?.[1] ?? (name.type === 'dns' ? 'commonName' : 'subject')} "${name.value}"`
    : wanted.isCA
      ? 'spec.isCA'
      : 'spec.issuerRef';
  return refuse(`${field} is not allowed: ${why}. Change it, or use another issuer.`);
}
