/** Certificates that OpenSSL makes for a time that is not the present. */
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { scratch } from '../support/processes.ts';
import { caExtensions, openssl, temporaryFile } from '../support/x509.ts';
import { day, minute } from './time.ts';

const stamp = (time) => new Date(time).toISOString().replace(/[-:T]|\.\d+/g, '');

/** Signs a request, as PEM, with the files of a CA's Secret. With only a key there, it is self-signed. */
export function signAt(now, csr, ca, { days = 90, extensions = [] } = {}) {
  const directory = scratch();
  const [index, out] = [join(directory, 'index'), join(directory, 'out')];
  writeFileSync(index, '');
  const config = [
    ...['[ca]', 'default_ca=own', '[own]', `database=${index}`, `new_certs_dir=${directory}`, 'rand_serial=yes'],
    ...['default_md=sha256', 'policy=any', 'copy_extensions=copy', 'x509_extensions=added'],
    ...['[any]', 'commonName=optional', '[added]', 'subjectKeyIdentifier=hash', 'authorityKeyIdentifier=keyid'],
    ...extensions,
  ];
  openssl([
    ...['ca', '-batch', '-notext', '-config', temporaryFile(config.join('\n')), '-in', temporaryFile(csr), '-out', out],
    ...['-keyfile', temporaryFile(ca['tls.key'])],
    ...(ca['tls.crt'] ? ['-cert', temporaryFile(ca['tls.crt'])] : ['-selfsign']),
    ...['-startdate', stamp(now - minute), '-enddate', stamp(now - minute + days * day)],
  ]);
  return readFileSync(out, 'utf8');
}

/** The files of a Secret. Without `by`, it is a root. */
export function pairAt(now, name, by) {
  const key = openssl(['ecparam', '-genkey', '-noout', '-name', 'prime256v1']);
  const config = temporaryFile('[req]\ndistinguished_name=dn\n[dn]\n');
  const csr = openssl(['req', '-new', '-config', config, '-key', temporaryFile(key), '-subj', `/CN=${name}`]);
  const extensions = ['keyUsage=critical,digitalSignature,keyEncipherment', `subjectAltName=DNS:${name}`];
  const pem = by
    ? signAt(now, csr, by, { extensions })
    : signAt(now, csr, { 'tls.key': key }, { days: 730, extensions: caExtensions });
  return { 'tls.crt': pem, 'tls.key': key };
}
