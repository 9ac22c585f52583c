import type { Command } from 'commander';
import { counted } from '../api/words.ts';
import { ingressKinds, spellingOf } from '../features/ingresses/plan.ts';
import { misspeltOn } from '../features/ingresses/spelling.ts';
import { withExamples } from './examples.ts';
import { readPaths } from './manifests.ts';
import { homesOf, withHome } from './target.ts';
import { print } from './terminal.ts';

async function check(
  paths: string[],
  { strict, allowMissing }: { strict?: boolean; allowMissing?: boolean },
  command: Command,
): Promise<void> {
  const { declared: all, errors, notices } = readPaths(paths, true, ingressKinds);
  const declared = all.filter(
    ({ kind, object }) => !ingressKinds.includes(kind) || (spellingOf(object) ?? misspeltOn(object).length > 0),
  );
  const { findings } = new (await import('../reports/lint.ts')).Lint(declared, homesOf(command), Date.now());
  // An object that does not read may well be the one that seems to be missing.
  const lenient = allowMissing ?? errors.length > 0;
  const warnings = notices.map((notice) => notice.replace(': ', ': warning: '));
  for (const { place, level, message } of findings) {
    if (level === 'warning' || (level === 'missing' && lenient)) warnings.push(`${place}: warning: ${message}`);
    else errors.push(`${place}: ${message}`);
  }
  const lines = [...errors, ...warnings].sort(new Intl.Collator('en', { numeric: true }).compare);
  print([
    ...lines,
    `${counted(declared.length, 'object')}, ${counted(errors.length, 'error')}, ${counted(warnings.length, 'warning')}.`,
  ]);
  if (errors.length > 0 || (strict && warnings.length > 0)) process.exitCode = 1;
}

export function addCheck(program: Command): void {
  const command = withHome(
    program.command('check').description('find the faults in manifests, offline, and exit with 1 if there is an error'),
  )
    .argument('<paths...>', 'files or folders of manifests, or "-"')
    .option('--allow-missing', 'only warn of an issuer, a CA or a source that is not among them')
    .option('--strict', 'exit with 1 for a warning too')
    .action(check);
  withExamples(command, 'perennial check manifests/', 'helm template shop ./chart | perennial check --allow-missing -');
}
