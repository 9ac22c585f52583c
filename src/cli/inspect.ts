import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import type { Command } from 'commander';
import { Option } from 'commander';
import { X509Certificate } from 'node:crypto';
import { existsSync, statSync } from 'node:fs';
import { isIP } from 'node:net';
import { basename, dirname, resolve } from 'node:path';
import { kinds } from '../api/kinds.ts';
import { addressCure, hostAndPort } from '../api/probes.ts';
import { second } from '../api/time.ts';
import { secretKeyOf } from '../core/references.ts';
import type { Secret } from '../core/secret/current.ts';
import { inspect, itemsIn, type Inspection } from '../reports/contents.ts';
import { identify, type Identity } from '../reports/served.ts';
import { refOf } from '../runtime/store.ts';
import { objectsIn } from '../stores/directory/documents.ts';
import { readLimited, standardInput } from '../stores/directory/manifests.ts';
import { SecretFiles } from '../stores/directory/secret-files.ts';
import { withExamples } from './examples.ts';
import { findCertificate, openTarget, refIn, withTarget, type TargetOptions } from './target.ts';
import { paint, wrap } from './terminal.ts';

interface InspectOptions extends TargetOptions {
  key?: string;
  ca?: string;
  starttls?: 'postgres';
  serverName?: string;
}
type Files = Parameters<typeof inspect>[0];

const filesOf = (data: Secret['data'] = {}, lead = ''): Files =>
  Object.entries(data)
    .map(([role, value = '']) => ({ name: lead + role, role, items: itemsIn(Buffer.from(String(value), 'base64')) }))
    .sort(
      (a, b) => Number(b.role.startsWith('tls.')) - Number(a.role.startsWith('tls.')) || (a.role < b.role ? -1 : 1),
    );

/** Each entry is a set of files that belong together. */
function fromPath(path: string): Files[] {
  if (path !== standardInput && statSync(path).isDirectory()) {
    const whole = resolve(path);
    return [filesOf(new SecretFiles(dirname(whole)).read({ name: basename(whole) })?.data)];
  }
  const bytes = readLimited(path);
  const secrets: Secret[] = /\bkind"?\s*:/.test(legacyHookDecode(bytes))
    ? objectsIn(path, bytes).filter(({ kind }) => kind === kinds.Secret.kind)
    : [];
  if (secrets.length > 0) return secrets.map(({ metadata, data }) => filesOf(data, `${metadata.name}/`));
  return [[{ name: path, role: 'tls.crt', items: itemsIn(bytes) }]];
}

/** The Secret of a Certificate, or else a Secret of that name. */
async function fromTarget(name: string, options: TargetOptions): Promise<Files[]> {
  const target = await openTarget(options).catch((error: Error) =>
    Promise.reject(new Error(`There is no file ${name}. ${error.message}`)),
  );
  const certificate = await findCertificate(target, name).catch((error: Error) => error);
  const ref = certificate instanceof Error ? refIn(target, name) : refOf(secretKeyOf(certificate));
  const secret: Secret | undefined = ref && (await target.get(kinds.Secret, ref));
  if (secret) return [filesOf(secret.data)];
  throw new Error(
    certificate instanceof Error
      ? `There is no such file or Secret, and ${certificate.message}`
      : `Its Secret does not exist. Run "perennial explain ${name}".`,
  );
}

type Checks = Inspection['checks'];

/** With its Certificate's roots, if a cluster or a folder is at hand and knows it. */
async function fromServer(
  address: string,
  options: InspectOptions,
  isMeant: boolean,
): Promise<{ sets: Files[]; more: Checks }> {
  const to = hostAndPort(address);
  if (!to) throw new Error(`There is no such file, and "${address}" ${addressCure}`);
  const { handshake } = await import('../features/probes/handshake.ts');
  const { starttls, serverName = isIP(to.host) ? undefined : to.host } = options;
  const answer = await handshake({ ...to, serverName, starttls, timeout: 10 * second });
  if ('fault' in answer) throw new Error(`${address} ${answer.fault}`);
  const sent = { name: address, role: 'tls.crt', items: answer.chain.flatMap(itemsIn) };
  const [first] = sent.items;
  if (!first || !('cert' in first)) throw new Error(`${address} sends a certificate that does not read.`);
  const lookUp = async (): Promise<Identity> => {
    const target = await openTarget(options);
    return identify(target, target.namespace, first.cert);
  };
  const {
    text,
    current = true,
    roots,
  } = await lookUp().catch((error: Error): Identity => {
    if (isMeant) throw error;
    return { text: 'To see which Certificate it is, pass --kubeconfig or --out.' };
  });
  const trust = roots ? [{ name: '', role: 'ca.crt', items: itemsIn(Buffer.from(roots, 'base64')) }] : [];
  const more = [{ holds: current, text }];
  if (options.serverName && !new X509Certificate(first.cert.der).checkHost(options.serverName))
    more.push({ holds: false, text: `It is not for the name ${options.serverName}.` });
  return { sets: [[sent, ...trust]], more };
}

async function read(what: string, options: InspectOptions): Promise<{ sets: Files[]; more?: Checks }> {
  const live = options.namespace ?? options.out ?? options.kubeconfig ?? options.context;
  if (what === standardInput || (existsSync(what) && !(live && statSync(what).isDirectory())))
    return { sets: fromPath(what) };
  // No object has a colon in its name.
  if (what.includes(':') || options.starttls) return fromServer(what, options, live !== undefined);
  return { sets: await fromTarget(what, options) };
}

async function run(what: string, options: InspectOptions): Promise<void> {
  const { sets, more = [] } = await read(what, options);
  if (sets.flat().every(({ items }) => items.length === 0))
    throw new Error(
      `${what} holds no certificate, key, signing request or CRL, as PEM or DER. For a keystore, use keytool.`,
    );
  const given = Object.entries({ 'tls.key': options.key, 'ca.crt': options.ca }).flatMap(([role, name]) =>
    name === undefined ? [] : [{ name, role, items: itemsIn(readLimited(name)) }],
  );
  for (const files of sets) {
    const { parts, checks } = inspect(
      [...files.filter(({ role }) => !given.some((other) => other.role === role)), ...given],
      Date.now(),
    );
    checks.push(...more);
    const lines = [
      ...parts.flatMap(({ heading, fields }) => [
        paint(heading, 'bold'),
        ...Object.entries(fields).flatMap(([label, value]) => (value ? wrap(value, `  ${label.padEnd(9)}`) : [])),
      ]),
      ...(checks.length > 0 ? [''] : []),
      ...checks.flatMap(({ holds, text }) => wrap(text).map((line) => paint(line, holds ? 'green' : 'red'))),
    ];
    process.stdout.write(`${lines.join('\n')}\n`);
    if (checks.some(({ holds }) => !holds)) process.exitCode = 1;
  }
}

export function addInspect(program: Command): void {
  const command = withTarget(
    program
      .command('inspect')
      .description(
        'show a chain, a signing request, a CRL, a Secret or what a server sends, and exit with 1 if it is wrong or old',
      ),
  )
    .argument(
      '<file|name|host:port>',
      'PEM or DER, a Secret as a manifest or a folder, "-", the name of a Certificate or a Secret, or a server',
    )
    .option('--key <file>', 'a key to match; no key is ever printed')
    .option('--ca <file>', "the roots to verify with (default: a Secret's ca.crt, or the public ones)")
    .addOption(new Option('--starttls <protocol>', 'what a server speaks before TLS').choices(['postgres']))
    .option('--server-name <name>', 'the name to ask a server for (default: its host)')
    .action(run);
  withExamples(
    command,
    'perennial inspect api -n shop',
    'perennial inspect db.example:5432 --starttls postgres --out certs',
    'perennial inspect tls.crt --key tls.key --ca ca.crt',
  );
}
