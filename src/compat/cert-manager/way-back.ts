/** When cert-manager would reissue a certificate that is as its spec asks. */
import type { Desired } from '../../core/request/desired.ts';
import type { Cert } from '../../pki/cert.ts';
import type { Name } from '../../pki/names.ts';
import { attributes, readSubject, valuesOf } from '../../pki/subject.ts';

const asText = ({ type, value, written }: Name): string => `${type} ${written ?? value}`;

/**
 * With no CertificateRequest for the revision, it compares names letter for letter, and takes a common name for a DNS name
 * unless spec.commonName has it. So it objects to one in spec.literalSubject, and to whatever a CA has changed.
 */
export function needsRequest({ spec, names }: Desired, leaf: Cert): boolean {
  const listed = (all: Name[], common: string | undefined): string => {
    const hosts = new Set([
      ...all.filter(({ type }) => type === 'dns').map(asText),
      ...(common ? [`dns ${common}`] : []),
    ]);
    return [...hosts, ...all.filter(({ type }) => ['ip', 'uri', 'email'].includes(type)).map(asText)].sort().join();
  };
  return (
    listed(names, spec.commonName) !== listed(leaf.names, valuesOf(readSubject(leaf.subject), attributes.CN).at(-1))
  );
}
