/** How a Certificate of cert-manager's is served, so that cert-manager would not reissue it after a move back. */
import { certManager, certManagerKinds } from '../../api/cert-manager.ts';
import type { Dialect } from '../../core/request/dialect.ts';
import type { Name } from '../../pki/names.ts';
import { attributes, readSubject, valuesOf } from '../../pki/subject.ts';

export const certManagerDialect: Dialect = {
  apiVersion: certManagerKinds.Certificate.apiVersion,
  verbatimNames: true,
  keyEncoding: 'PKCS1',
  // It would reissue for a common name that the spec lacks.
  filler: attributes.OU,
  spreadsRenewals: false,
  shared: true,
  secretMetadata(certificate, { issuerRef }, leaf, issuer) {
    const listed = (type: Name['type']): string =>
      leaf.names.flatMap((name) => (name.type === type ? [name.value] : [])).join();
    const [kind = '', name = ''] = issuer.split('/');
    const notes = {
      'certificate-name': certificate,
      'issuer-name': name,
      'issuer-kind': kind,
      'issuer-group': issuerRef.group ?? certManager,
      'common-name': valuesOf(readSubject(leaf.subject), attributes.CN).at(-1) ?? '',
      'alt-names': listed('dns'),
      'ip-sans': listed('ip'),
      'uri-sans': listed('uri'),
    };
    return {
      labels: { [`controller.${certManager}/fao`]: 'true' },
      annotations: Object.fromEntries(Object.entries(notes).map(([note, value]) => [`${certManager}/${note}`, value])),
    };
  },
};
