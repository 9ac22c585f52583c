import { setTimeout as delay } from 'node:timers/promises';
import { Option, type Command } from 'commander';
import { certManagerKinds } from '../api/cert-manager.ts';
import { kinds } from '../api/kinds.ts';
import { asOurs } from '../compat/cert-manager/translate.ts';
import { conditionOf } from '../core/status/conditions.ts';
import { forestOf, type Forest } from '../reports/forest.ts';
import { faultOf } from '../reports/health.ts';
import { pageOf } from '../reports/page.ts';
import { listed } from '../reports/reader.ts';
import type { ApiObject } from '../runtime/refs.ts';
import { failedWith, keyOf } from '../runtime/store.ts';
import { withExamples } from './examples.ts';
import { statusText } from './status-text.ts';
import { homesOf, openTarget, withHome, withTarget, type Target, type TargetOptions } from './target.ts';
import { paint, tell, wrap } from './terminal.ts';

interface StatusOptions extends TargetOptions {
  allNamespaces?: boolean;
  all?: boolean;
  watch?: boolean;
  output?: 'json' | 'html';
}

interface Look {
  items: ApiObject[];
  forest: Forest;
  errors: string[];
}

async function look(target: Target, namespace: string | undefined, command: Command): Promise<Look> {
  const ours = await target.list(kinds.Certificate, namespace).catch((error: unknown) => {
    throw failedWith(error, 'NotFound')
      ? new Error('The cluster has no CRDs for Perennial. Run "perennial crds | kubectl apply -f -".')
      : error;
  });
  const [theirs = [], trees = []] = await Promise.all(
    [certManagerKinds.Certificate, kinds.CertificateTree].map((kind) => target.list(kind, namespace).catch(() => [])),
  );
  const issuers = await listed(target, namespace, 'Issuer', 'ClusterIssuer');
  // Only those that we serve have this condition. A cluster may well have cert-manager for the rest.
  const items = [...ours, ...theirs.filter((certificate) => conditionOf(certificate, 'Rotating'))];
  const now = Date.now();
  // A tree that is refused has no Certificates to show it by.
  const treeFaults = trees.flatMap((tree) => {
    const fault = faultOf(tree, now);
    return fault ? [`CertificateTree ${keyOf(tree.metadata)}: ${fault.reason}: ${fault.message}`] : [];
  });
  const forest = forestOf({
    certificates: items.map(asOurs),
    issuers,
    homes: homesOf(command),
    qualified: !namespace,
    now,
  });
  return { items, forest, errors: [...target.errors(), ...treeFaults] };
}

function render({ items, forest, errors }: Look, { output, all = false }: StatusOptions): string {
  if (output === 'html') return pageOf(forest, errors);
  if (output === 'json') return `${JSON.stringify({ apiVersion: 'v1', kind: 'List', metadata: {}, items }, null, 2)}\n`;
  return items.length > 0 ? `${statusText(forest, all).join('\n')}\n` : '';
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
      seen.errors,
      seen.forest.summary,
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
  const { items, errors, forest } = seen;
  if (errors.length > 0 || items.some((certificate) => faultOf(certificate, forest.now))) process.exitCode = 1;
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
    .addOption(
      new Option('-o, --output <format>', 'a Kubernetes List of Certificates, or one page with a timeline').choices([
        'json',
        'html',
      ]),
    )
    .action(status);
  withExamples(command, 'perennial status -A --watch', 'perennial status --out certs -o html > pki.html');
}
