import { Option, type Command } from 'commander';
import { setTimeout as delay } from 'node:timers/promises';
import { kinds } from '../api/kinds.ts';
import { isProblem } from '../core/status/health.ts';
import { forestOf, type Forest } from '../reports/forest.ts';
import { pageOf } from '../reports/page.ts';
import { allDiagnoses, survey, type Diagnosis } from '../reports/survey.ts';
import type { ApiObject } from '../runtime/refs.ts';
import { withExamples } from './examples.ts';
import { statusText } from './status-text.ts';
import { homesOf, openTarget, withHome, withTarget, type Target, type TargetOptions } from './target.ts';
import { paint, tell, wrap } from './terminal.ts';

interface StatusOptions extends TargetOptions {
  allNamespaces?: boolean;
  all?: boolean;
  watch?: boolean;
  strict?: boolean;
  output?: 'json' | 'html';
}

interface Look {
  items: ApiObject[];
  forest: Forest;
  diagnoses: Diagnosis[];
  /** What is wrong in the manifests. */
  errors: string[];
  unchecked: string[];
}

async function look(target: Target, namespace: string | undefined, command: Command): Promise<Look> {
  const homes = homesOf(command);
  const found = await survey(target, { namespace, homes, now: Date.now() });
  const forest = forestOf({ ...found, homes, qualified: !namespace, refused: target.errors().length });
  return { ...found, forest, diagnoses: allDiagnoses(found), errors: target.errors() };
}

const noteOn = ({ unchecked }: Look): string =>
  unchecked.length > 0 ? `Not checked, for want of the right to list them: ${unchecked.join(', ')}.` : '';

function render(seen: Look, { output, all = false }: StatusOptions): string {
  const { items, forest, diagnoses, errors, unchecked } = seen;
  if (output === 'html') return pageOf(forest, errors, noteOn(seen));
  if (output === 'json') {
    const health = { ok: !fails(seen, true), concerns: diagnoses, manifestErrors: errors, unchecked };
    const signers = forest.signers.length > 0 && { podSigners: forest.signers };
    return `${JSON.stringify({ apiVersion: 'v1', kind: 'List', metadata: {}, items, health, ...signers }, null, 2)}\n`;
  }
  if (items.length + forest.notices.length + forest.signers.length === 0) return '';
  return `${[...statusText(forest, all), ...(unchecked.length > 0 ? wrap(noteOn(seen)) : [])].join('\n')}\n`;
}

function fails({ diagnoses, errors }: Look, strict = false): boolean {
  const counts = ({ kind, level }: Diagnosis): boolean =>
    level === 'fault' && (kind === kinds.Certificate.kind || kind === kinds.CertificateTree.kind);
  return errors.length > 0 || diagnoses.some(strict ? isProblem : counts);
}

/** A terminal is drawn anew each second. Anything else gets the whole again when something has changed. */
async function follow(next: () => Promise<Look>, options: StatusOptions): Promise<never> {
  const inPlace = process.stdout.isTTY && !options.output && process.env.TERM !== 'dumb';
  // With no one left to read, as after `| head`.
  process.stdout.on('error', () => process.exit());
  for (let last = ''; ; await delay(1000)) {
    const seen = await next();
    const state = JSON.stringify([
      seen.items.map(({ metadata, status }) => [metadata.name, status]),
      seen.forest.signers,
      seen.errors,
      seen.diagnoses,
    ]);
    if (inPlace) {
      const errors = seen.errors.flatMap((error) => wrap(error).map((line) => paint(line, 'red')));
      const lines = [...errors, ...(render(seen, options) || seen.forest.summary).trimEnd().split('\n')].slice(
        0,
        (process.stdout.rows || Infinity) - 1,
      );
      process.stdout.write(`\x1b[H${lines.join('\x1b[K\n')}\x1b[J\n`);
    } else if (state !== last) {
      seen.errors.forEach(tell);
      process.stdout.write(`${last && !options.output ? '\n' : ''}${render(seen, options)}`);
    }
    last = state;
  }
}

async function status(options: StatusOptions, command: Command): Promise<void> {
  if (options.watch && options.output === 'html') command.error('error: --watch does not go with -o html.');
  const target = await openTarget(options, options.watch);
  const namespace = options.allNamespaces ? undefined : target.namespace;
  if (options.watch) return follow(() => look(target, namespace, command), options);
  const seen = await look(target, namespace, command);
  const { items, errors } = seen;
  if (fails(seen, options.strict)) process.exitCode = 1;
  errors.flatMap((error) => wrap(error)).forEach(tell);
  if (items.length === 0 && !options.output)
    tell(`No Certificates${namespace ? ` in the namespace ${namespace}. Try -A` : ''}.`);
  process.stdout.write(render(seen, options));
}

export function addStatus(program: Command): void {
  const command = withHome(
    withTarget(
      program.command('status').description('show the PKI as a tree, and exit with 1 if a Certificate is not Ready'),
    ),
  )
    .addOption(new Option('-A, --all-namespaces', 'show every namespace').conflicts('namespace'))
    .option('--all', 'do not fold long lists')
    .option('-w, --watch', 'follow it')
    .addOption(new Option('--strict', 'exit with 1 for a warning too, and for a fault of any kind').conflicts('watch'))
    .addOption(
      new Option(
        '-o, --output <format>',
        'a Kubernetes List of Certificates with all concerns, or one page with a timeline',
      ).choices(['json', 'html']),
    )
    .action(status);
  withExamples(
    command,
    'perennial status -A --strict',
    'perennial status -A --watch',
    'perennial status --out certs -o html > pki.html',
  );
}
