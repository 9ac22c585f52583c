import { existsSync, statSync } from 'node:fs';
import { basename, dirname, resolve } from 'node:path';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import type { Command } from 'commander';
import { kinds } from '../api/kinds.ts';
import { secretKeyOf } from '../core/references.ts';
import type { Secret } from '../core/secret/current.ts';
import { inspect, itemsIn } from '../reports/contents.ts';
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

async function run(what: string, options: InspectOptions): Promise<void> {
  const live = options.namespace ?? options.out ?? options.kubeconfig ?? options.context;
  const isPath = what === standardInput || (existsSync(what) && !(live && statSync(what).isDirectory()));
  const sets = isPath ? fromPath(what) : await fromTarget(what, options);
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
        'show a chain, a signing request, a CRL or a Secret, and exit with 1 if its key or its chain is wrong',
      ),
  )
    .argument(
      '<file|name>',
      'PEM or DER, a Secret as a manifest or a folder, "-", or the name of a Certificate or a Secret',
    )
    .option('--key <file>', 'a key to match; no key is ever printed')
    .option('--ca <file>', "the roots to verify with (default: a Secret's ca.crt, or the public ones)")
    .action(run);
  withExamples(command, 'perennial inspect api -n shop', 'perennial inspect tls.crt --key tls.key --ca ca.crt');
}
