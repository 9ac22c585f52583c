/** A CA in a safe: "openssl ca" in a folder of its own, with a clock that the test sets. */
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { scratch } from './processes.ts';
import { caExtensions, certsOf, openssl, temporaryFile } from './x509.ts';

const day = 86_400_000;
const stamp = (time) => new Date(time).toISOString().replace(/[-:T]|\.\d+/g, '');
const ids = ['subjectKeyIdentifier=hash', 'authorityKeyIdentifier=keyid'];

/** With a `parent`, it is a policy CA below that. `key` is another safe's, for a new certificate of the same CA. */
export function safe(name, { now = Date.now, parent, days = 3650, extensions = caExtensions, key, flags = [] } = {}) {
  const path = (
    (directory) => (file) =>
      join(directory, file)
  )(scratch());
  const settings = [
    ...['[ca]', 'default_ca=it', '[it]', `database=${path('index')}`, `new_certs_dir=${path('')}`, 'rand_serial=yes'],
    ...[`crlnumber=${path('number')}`, `certificate=${path('crt')}`, `private_key=${path('key')}`, 'default_md=sha256'],
    ...['unique_subject=no', 'policy=any', 'preserve=yes', '[any]', 'commonName=optional', 'organizationName=optional'],
    ...['[req]', 'distinguished_name=any', '[named]', 'authorityKeyIdentifier=keyid'],
  ];
  const curve = ['-algorithm', 'EC', '-pkeyopt', 'ec_paramgen_curve:P-256'];
  const files = { config: settings.join('\n'), index: '', number: '01', key: key ?? openssl(['genpkey', ...curve]) };
  for (const [file, text] of Object.entries(files)) writeFileSync(path(file), text);
  const ca = (...args) => openssl(['ca', '-batch', '-config', path('config'), ...flags, ...args]);

  const sign = (csr, { from = now() - 60_000, days = 365, extensions = caExtensions, more = [] } = {}) =>
    ca(
      ...['-notext', '-in', temporaryFile(csr), '-extfile', temporaryFile([...extensions, ...ids].join('\n'))],
      ...['-startdate', stamp(from), '-enddate', stamp(from + days * day), ...more],
    );
  const request = openssl(['req', '-new', '-config', path('config'), '-key', path('key'), '-subj', `/CN=${name}`]);
  const own = { from: now() - 400 * day, days: days + 400, extensions };
  writeFileSync(path('crt'), parent ? parent.sign(request, own) : sign(request, { ...own, more: ['-selfsign'] }));
  const cert = readFileSync(path('crt'), 'utf8');
  return {
    ...{ cert, key: files.key, sign, settings: files.config },
    fingerprint: certsOf(cert)[0].fingerprint256.replaceAll(':', '').toLowerCase(),
    revoke: (pem) => ca('-revoke', temporaryFile(pem)),
    crl: ({ from = now() - 60_000, days = 180, more = ['-crlexts', 'named'] } = {}) =>
      ca('-gencrl', '-crl_lastupdate', stamp(from), '-crl_nextupdate', stamp(from + days * day), ...more),
  };
}

let imports = 0;

/** Leaves the annotation that `perennial import` does. Gives the operator's refusal, if there is one. */
export async function importInto(world, key, pems, newRoot) {
  const blocks = (label) =>
    [...pems.join('').matchAll(new RegExp(`BEGIN ${label}-----([^-]+)`, 'g'))].map(([, text]) =>
      text.replace(/\s/g, ''),
    );
  const annotation = `perennial.dev/import.${1000 + ++imports}`;
  await world.annotate(key, {
    [annotation]: JSON.stringify({ certs: blocks('CERTIFICATE'), crls: blocks('X509 CRL'), newRoot }),
  });
  const left = world.get('Certificate', key).metadata.annotations?.[annotation];
  return left && (JSON.parse(left).refused ?? 'unanswered');
}
