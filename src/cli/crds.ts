import type { Command } from 'commander';
import { crds } from '../api/crds.ts';

export function addCrds(program: Command): void {
  program
    .command('crds')
    .description('print the CRDs')
    .addHelpText('after', '\nExample:\n  perennial crds | kubectl apply -f -')
    .action(async () => {
      const { stringify } = (await import('yaml')).default;
      // kubectl reads YAML 1.1, where words such as "on" need quotes.
      process.stdout.write(
        crds()
          .map((crd) => stringify(crd, { version: '1.1', aliasDuplicateObjects: false }))
          .join('---\n'),
      );
    });
}
