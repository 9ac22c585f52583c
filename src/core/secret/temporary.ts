/** Tells a stand-in certificate from a real one. */
import { attributes, encodeSubject } from '../../pki/subject.ts';
import type { Current } from './current.ts';

/** cert-manager's name for the signer of these, so that each knows the other's. */
export const temporarySigner = encodeSubject([[{ oid: attributes.CN, value: 'cert-manager.local' }]]);

export const isTemporary = ({ leaf, record, roots }: Current): boolean =>
  leaf !== undefined && leaf.issuer.equals(temporarySigner) && !leaf.isCA && !record && roots.length === 0;

/** To a decision, a Secret with such a certificate has none. */
export const withoutTemporary = (current: Current): Current =>
  isTemporary(current) ? { ...current, leaf: undefined, key: undefined, chain: [], temporary: current.leaf } : current;
