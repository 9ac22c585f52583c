/** What files of certificates hold, and whether they belong together. Of a private key, only its type gets out of here. */
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { createPrivateKey } from 'node:crypto';
import { rootCertificates } from 'node:tls';
import { iso, relative } from '../api/time.ts';
import { isRemote, readKeyRef, type HeldKey } from '../core/secret/key-ref.ts';
import { otherForm, readCertBlock } from '../pki/cert-blocks.ts';
import {
  certFromBase64,
  describeCert,
  includesCert,
  readCertFile,
  readCerts,
  validAt,
  type Cert,
} from '../pki/cert.ts';
import { chainFault, chainWeakness } from '../pki/chain-faults.ts';
import { anchorOf, isKeyOf, isSelfSigned, pathFrom, signed } from '../pki/chain.ts';
import { usageName } from '../pki/constraints.ts';
import { readCrls, signedCrl, type Crl } from '../pki/crl.ts';
import { readRequest, type ParsedRequest } from '../pki/csr.ts';
import { readPem, toPem } from '../pki/pem.ts';
import { readPkcs7 } from '../pki/pkcs7.ts';
import { PrivateKey, readPrivateKey } from '../pki/private-key.ts';
import { describeKey, describePublicKey } from '../pki/public-key.ts';
import { formatSubject, readSubject } from '../pki/subject.ts';

type Item =
  { cert: Cert } | { request: ParsedRequest } | { crl: Crl } | { key: HeldKey } | { other: string; fault?: boolean };

export interface Inspection {
  parts: { heading: string; fields: Record<string, string | undefined> }[];
  checks: { holds: boolean; text: string }[];
}

function requestItem(der: Buffer): Item {
  const request = readRequest(der);
  return typeof request === 'string' ? { other: `a signing request that ${request}`, fault: true } : { request };
}

function derKey(der: Buffer): PrivateKey | undefined {
  for (const type of ['pkcs8', 'pkcs1', 'sec1'] as const) {
    try {
      const key = readPrivateKey(
        String(createPrivateKey({ key: der, format: 'der', type }).export({ type: 'pkcs8', format: 'pem' })),
      );
      if (key instanceof PrivateKey) return key;
    } catch {
      // It may be of the next type.
    }
  }
  return undefined;
}

function derItem(der: Buffer): Item | undefined {
  const cert = certFromBase64(der.toString('base64'));
  if (cert) return { cert };
  const [crl] = readCrls(toPem('X509 CRL', der));
  if (crl) return { crl };
  const key = derKey(der);
  if (key) return { key };
  const request = readRequest(der);
  return typeof request === 'string' && /malformed|CMC/.test(request) ? undefined : requestItem(der);
}

function bundleItems(der: Buffer): Item[] | undefined {
  try {
    const crls = readPkcs7(der).crls.map(derItem);
    const certs = readCertFile(toPem('PKCS7', der)).certs.map((cert) => cert && { cert });
    return [...certs, ...crls].map((item) => item ?? { other: 'a damaged part of PKCS#7', fault: true });
  } catch {
    return undefined;
  }
}

export function itemsIn(bytes: Buffer): Item[] {
  const text = legacyHookDecode(bytes);
  const blocks = readPem(text);
  const remote = blocks.length === 0 && readKeyRef(text, undefined);
  if (typeof remote === 'object') return [{ key: remote }];
  if (blocks.length === 0) return bundleItems(bytes) ?? [derItem(bytes) ?? []].flat();
  const stray = otherForm(text);
  const items = blocks.flatMap(({ label, der }): Item | Item[] => {
    if (label.endsWith('PRIVATE KEY') && (label.includes('ENCRYPTED') || text.includes('4,ENCRYPTED')))
      return { other: 'an encrypted private key' };
    if (der && /PARAMETERS$/.test(label)) return [];
    if (der && /PUBLIC KEY$/.test(label)) return { other: 'a public key' };
    if (der && label.endsWith('CERTIFICATE REQUEST')) return requestItem(der);
    const { ders = [], fault } = readCertBlock({ label, der });
    if (fault && der) return { other: `a block that is not taken. The file ${fault}`, fault: true };
    return (
      (der && (bundleItems(der) ?? derItem(ders[0] ?? der))) ?? {
        other: 'a PEM block that is damaged, not in UTF-8, or of an unknown type',
        fault: true,
      }
    );
  });
  return stray ? [...items, { other: `a part that is not taken. The file ${stray}`, fault: true }] : items;
}

const subjectOf = (der: Buffer): string => formatSubject(readSubject(der)) || '(empty)';

function asked({
  subject,
  names,
  isCA,
  keyUsages,
  extendedUsages: ids,
  publicKey,
}: Cert | ParsedRequest): Record<string, string> {
  const extended = ids.map(usageName);
  const key = describePublicKey(publicKey);
  return {
    Subject: subjectOf(subject),
    Names: names.map(({ value }) => value).join(', '),
    Key: isCA ? `${key}, a CA` : key,
    Usages: [...keyUsages, ...extended].join(', '),
  };
}

function describe(item: Item, now: number): [string, Inspection['parts'][number]['fields']] {
  const at = (time: number): string | undefined =>
    Number.isFinite(time) ? `${iso(time)} (${relative(time, now)})` : undefined;
  if ('other' in item) return [item.other, {}];
  if ('key' in item) {
    const what = isRemote(item.key)
      ? `a reference to the key ${item.key.name} in KeyProvider ${item.key.provider.name}`
      : 'a private key';
    return [`${what}, ${describeKey(item.key.type)}`, {}];
  }
  if ('request' in item) return ['a signing request, signed by its own key', asked(item.request)];
  if ('crl' in item) {
    const { issuer, thisUpdate, nextUpdate, serialNumbers } = item.crl;
    return [
      'a CRL',
      {
        Issuer: subjectOf(issuer),
        From: at(thisUpdate),
        Until: at(nextUpdate),
        Revoked: serialNumbers.join(', ') || 'none',
      },
    ];
  }
  const { cert } = item;
  const limits = (side: 'permitted' | 'excluded'): string | undefined =>
    cert.nameConstraints?.[side].map(({ value }) => value).join(', ');
  const issuer = isSelfSigned(cert) ? 'itself' : subjectOf(cert.issuer);
  const times = { From: at(cert.notBefore), Until: at(cert.notAfter) };
  return [
    'a certificate',
    {
      ...asked(cert),
      Permits: limits('permitted'),
      Excludes: limits('excluded'),
      Issuer: issuer,
      ...times,
      Serial: cert.serialNumber,
      'SHA-256': cert.fingerprint,
    },
  ];
}

/** With no roots of the user's, a root in the chain itself counts, and so do the public ones. */
function checkChain(leaf: Cert, chain: Cert[], given: Cert[], now: number): Inspection['checks'] {
  const trusted =
    given.length > 0
      ? given
      : [
          ...[leaf, ...chain].filter(isSelfSigned),
          ...readCerts(rootCertificates.join('\n')).filter((root) => root !== undefined),
        ];
  const anchor = anchorOf(leaf, chain, trusted, now);
  const path = pathFrom(leaf, [...trusted, ...chain], now);
  const not = (why: string): Inspection['checks'] => [{ holds: false, text: `The chain does not verify: ${why}.` }];
  const lapsed = path.find((cert) => !validAt(cert, now));
  if (lapsed)
    return not(
      `${lapsed === leaf ? 'the certificate' : describeCert(lapsed)} ${now < lapsed.notBefore ? 'is not valid yet' : 'has expired'}`,
    );
  const top = path.at(-1) ?? leaf;
  const fault = chainFault(path, [...trusted, ...chain]);
  if (fault) return not(fault.replace(/\.$/, ''));
  if (!anchor && given.length === 0 && chain.every((cert) => includesCert(path, cert)))
    return [
      {
        holds: true,
        text: `The chain is not checked past "${subjectOf(top.issuer)}", which is no public root. Pass --ca.`,
      },
    ];
  if (!anchor) return not(`nothing that is trusted signed ${describeCert(top)}`);
  const weak = chainWeakness(path.slice(1));
  return [
    { holds: true, text: `The chain verifies, up to ${describeCert(anchor)}.` },
    ...(weak ? [{ holds: false, text: weak }] : []),
  ];
}

/** In a Secret, a file's name gives its role. Anything else is named by its path, and `ca.crt` and `tls.key` are options. One with no name is not shown. */
export function inspect(given: { name: string; role: string; items: Item[] }[], now: number): Inspection {
  // Beside a reference, tls.key is empty.
  const refers = given.some(({ role, items }) => role === 'key.ref' && items.length > 0);
  const files = given.filter(({ role, items }) => !refers || role !== 'tls.key' || items.length > 0);
  const parts = files
    .filter(({ name }) => name)
    .flatMap(({ name, items }) =>
      items.length === 0
        ? [{ heading: `${name}: not looked into`, fields: {} }]
        : items.map((item, index) => {
            const [what, fields] = describe(item, now);
            return {
              heading: `${name}${items.length > 1 ? `, ${index + 1} of ${items.length}` : ''}: ${what}`,
              fields,
            };
          }),
    );
  const of = (...roles: string[]): Item[] =>
    files.filter(({ role }) => roles.includes(role)).flatMap(({ items }) => items);
  const certsIn = (items: Item[]): Cert[] => items.flatMap((item) => ('cert' in item ? [item.cert] : []));
  const [[leaf, ...chain], roots, all] = [
    certsIn(of('tls.crt')),
    certsIn(of('ca.crt')),
    files.flatMap(({ items }) => items),
  ];
  const [key] = of('tls.key', 'tls.crt', 'key.ref').flatMap((item) => ('key' in item ? [item.key] : []));
  const [request] = all.flatMap((item) => ('request' in item ? [item.request] : []));
  const checks: Inspection['checks'] = [];
  const judge = (holds: boolean, yes: string, no: string): unknown => checks.push({ holds, text: holds ? yes : no });

  if (
    all.some((item) => 'fault' in item) ||
    files.some(({ role, items }) => /^(tls|ca)\./.test(role) && items.length === 0)
  )
    judge(false, '', 'A part does not read.');
  const matches = key && (leaf ? isKeyOf(key, leaf) : request?.publicKey.der.equals(key.publicKey.der));
  if (matches !== undefined) judge(matches, 'The key matches.', 'The key does not match.');
  // A file of roots is no chain.
  if (leaf && !(chain.length > 0 && roots.length === 0 && [leaf, ...chain].every(isSelfSigned)))
    checks.push(...checkChain(leaf, chain, roots, now));
  const signers = certsIn(all);
  for (const { crl } of all.filter((item) => 'crl' in item)) {
    const signer = signers.find((cert) => signedCrl(cert, crl));
    if (signers.length > 0)
      judge(
        signer !== undefined,
        `The CRL is signed by ${signer ? describeCert(signer) : ''}.`,
        'The CRL is signed by none of these certificates.',
      );
    if (now >= crl.nextUpdate) judge(false, '', 'The CRL is out of date.');
    if (leaf && signer && signed(signer, leaf) && crl.serialNumbers.includes(leaf.serialNumber))
      judge(false, '', 'The certificate is revoked.');
  }
  return { parts, checks };
}
