/** How a Certificate of cert-manager's is served, so that cert-manager would not reissue it after a move back. */
import { certManager, certManagerKinds } from '../../api/cert-manager.ts';
import { isExternal } from '../../core/references.ts';
import type { Dialect } from '../../core/request/dialect.ts';
import type { Name } from '../../pki/names.ts';
import { attributes, readSubject, valuesOf } from '../../pki/subject.ts';

const csv = (values: string[]): string =>
  values.map((value) => (/^\s|[",\r\n]/.test(value) ? `"${value.replaceAll('"', '""')}"` : value)).join();

export const certManagerDialect: Dialect = {
  apiVersion: certManagerKinds.Certificate.apiVersion,
  verbatimNames: true,
  keyEncoding: 'PKCS1',
  // It would reissue for a common name that the spec lacks.
  filler: attributes.OU,
  spreadsRenewals: false,
  shared: true,
  secretMetadata({ metadata, spec: { issuerRef } }, leaf, issuer, found = {}, isKept) {
    const subject = readSubject(leaf.subject);
    const listed = (type: Name['type']): string =>
      csv(leaf.names.flatMap((name) => (name.type === type ? [name.written ?? name.value] : [])));
    const part = (id: string): string | undefined => csv(valuesOf(subject, id)) || undefined;
    // It leaves a default empty.
    const spelt = (note: string, value: string, usual: string): string =>
      value === usual && found[`${certManager}/${note}`] === '' ? '' : value;
    const [, kind = '', external, name = ''] = /^([^./]*)(?:\.([^/]*))?\/(.*)$/.exec(issuer) ?? [];
    const ours = isExternal(issuerRef) ? undefined : issuerRef.group;
    const notes = {
      'certificate-name': metadata.name,
      'issuer-name': name,
      'issuer-kind': spelt('issuer-kind', kind, 'Issuer'),
      'issuer-group': spelt('issuer-group', external ?? ours ?? certManager, certManager),
    };
    const details = {
      'common-name': valuesOf(subject, attributes.CN).at(-1) ?? '',
      'alt-names': listed('dns'),
      'ip-sans': listed('ip'),
      'uri-sans': listed('uri'),
      'email-sans': listed('email') || undefined,
      'subject-serialnumber': valuesOf(subject, attributes.SERIALNUMBER).at(-1),
      'subject-organizations': part(attributes.O),
      'subject-organizationalunits': part(attributes.OU),
      'subject-countries': part(attributes.C),
      'subject-provinces': part(attributes.ST),
      'subject-localities': part(attributes.L),
      'subject-postalcodes': part(attributes.POSTALCODE),
      'subject-streetaddresses': part(attributes.STREET),
    };
    // What describes the certificate changes only with that, since some programs restart for any change of a Secret.
    const isDescribed = isKept && `${certManager}/common-name` in found;
    return {
      labels: { [`controller.${certManager}/fao`]: 'true' },
      annotations: Object.fromEntries(
        Object.entries({ ...notes, ...(!isDescribed && details) }).map(([note, value]) => [
          `${certManager}/${note}`,
          value,
        ]),
      ),
    };
  },
};
