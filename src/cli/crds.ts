import type { Command } from 'commander';
import { withExamples } from './examples.ts';

async function printCrds({
  certManager,
  trustManager,
}: {
  certManager?: boolean;
  trustManager?: boolean;
}): Promise<void> {
  const { stringify } = (await import('yaml')).default;
  const { certManagerCrds, trustManagerCrds } = await import('../api/cert-manager-crds.ts');
  const theirs = [...(certManager ? certManagerCrds() : []), ...(trustManager ? trustManagerCrds() : [])];
  const crds = theirs.length > 0 ? theirs : (await import('../api/crds.ts')).crds();
  // kubectl reads YAML 1.1, where words such as "on" need quotes.
  process.stdout.write(
    crds.map((crd) => stringify(crd, { version: '1.1', aliasDuplicateObjects: false })).join('---\n'),
  );
}

export function addCrds(program: Command): void {
  const command = program
    .command('crds')
    .description('print the CRDs')
    .option('--cert-manager', "those for cert-manager's kinds instead, for a cluster that does not have its own")
    .option('--trust-manager', "the same for trust-manager's Bundles")
    .action(printCrds);
  withExamples(command, 'perennial crds | kubectl apply -f -');
}
