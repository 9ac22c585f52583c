/** What the API group of a Certificate changes, beyond the defaults of its spec. */
import type { CertificateSpec } from '../../api/certificate.ts';
import { kinds } from '../../api/kinds.ts';
import type { Cert } from '../../pki/cert.ts';
import type { KeyEncoding } from '../../pki/private-key.ts';
import { attributes } from '../../pki/subject.ts';
import type { Metadata } from '../../runtime/store.ts';

export interface Dialect {
  apiVersion: string;
  /** Names are encoded letter for letter as they were written, and not in their plain form. */
  verbatimNames: boolean;
  /** Of a new key, if the spec names none. */
  keyEncoding?: KeyEncoding;
  /** The attribute that gets the Certificate's name, where a subject is needed and the spec has none. */
  filler: string;
  spreadsRenewals: boolean;
  /** Another program may have served it, and may again. So what that wrote counts beside the record. */
  shared: boolean;
  /** What that program looks for on the Secret. `issuer` is `KIND/NAME`, and an annotation without a value is one to remove. */
  secretMetadata?(
    desired: { metadata: Metadata; spec: CertificateSpec },
    leaf: Cert,
    issuer: string,
    found: Metadata['annotations'],
    /** We have written this certificate to it before. */
    isKept: boolean,
  ): { labels: Metadata['labels']; annotations: Record<string, string | undefined> };
}

export const nativeDialect: Dialect = {
  apiVersion: kinds.Certificate.apiVersion,
  verbatimNames: false,
  filler: attributes.CN,
  spreadsRenewals: true,
  shared: false,
};
