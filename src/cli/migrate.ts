import { Option, type Command } from 'commander';
import { stringify } from 'yaml';
import { certManager, certManagerHome, certManagerKinds } from '../api/cert-manager.ts';
import { kinds } from '../api/kinds.ts';
import { injectables } from '../features/injection/injectables.ts';
import { labelOf, Migration } from '../reports/migration.ts';
import { failedWith, keyOf, refOf, type Fields, type Kind, type Resource } from '../runtime/store.ts';
import { objectsIn } from '../stores/directory/documents.ts';
import { readLimited } from '../stores/directory/manifests.ts';
import { withExamples } from './examples.ts';
import { listPaths } from './manifests.ts';
import { openTarget, parseNamespace, withCluster, type TargetOptions } from './target.ts';
import { print, tell } from './terminal.ts';

interface MigrateOptions extends TargetOptions {
  check?: boolean;
  clusterResourceNamespace: string;
}

function fromFiles(paths: string[]): Resource[] {
  const { files, errors } = listPaths(paths);
  if (errors[0]) throw new Error(errors[0]);
  return [...files.keys()].flatMap((file) => objectsIn(file, readLimited(file)));
}

/** It only reads, and of the Secrets only those that a Certificate or a CA names. */
async function fromCluster(options: MigrateOptions): Promise<Resource[]> {
  const target = await openTarget(options);

  const list = (kind: Kind): Promise<Resource[]> =>
    target
      .list(kind, options.namespace)
      .catch((error: unknown) => (failedWith(error, 'NotFound') ? [] : Promise.reject(error as Error)));
  const get = async (kind: Kind, key: string): Promise<Resource[]> =>
    [(await target.get(kind, refOf(key))) ?? []].flat();
  const [validating, mutating, crd] = injectables.map(({ kind }) => kind) as [Kind, Kind, Kind];
  const objects = (
    await Promise.all([certManagerKinds.ClusterIssuer, certManagerKinds.Issuer, certManagerKinds.Certificate].map(list))
  ).flat();
  const secrets = new Set(
    objects.flatMap(({ metadata: { namespace = options.clusterResourceNamespace }, spec }) => {
      const { secretName, ca } = (spec ?? {}) as { secretName?: string; ca?: { secretName?: string } };
      const name = secretName ?? ca?.secretName;
      return name ? [keyOf({ namespace, name })] : [];
    }),
  );
  for (const key of secrets) objects.push(...(await get(kinds.Secret, key)));
  if (!options.check) return objects;
  for (const { plural } of Object.values(certManagerKinds))
    objects.push(...(await get(crd, `${plural}.${certManager}`)));
  return [...objects, ...(await list(validating)), ...(await list(mutating))];
}

function report(migration: Migration): void {
  const { findings, hazards, rotations } = migration;
  const section = (heading: string, lines: string[]): string[] =>
    lines.length > 0 ? ['', heading, ...lines.map((line) => `  ${line}`)] : [];
  const count = (level: string): number => findings.filter(({ support }) => support === level).length;
  const reissues = findings.flatMap(({ object, reissue }) => (reissue ? [`${labelOf(object)}: ${reissue}`] : []));
  print([
    ...findings.flatMap(({ object, support, remarks }) => [
      `${labelOf(object)}: ${support === 'differs' ? 'served, with a difference' : support}`,
      ...remarks.map((remark) => `  ${remark}`),
    ]),
    ...section('Would be reissued:', reissues),
    ...section('Before you remove cert-manager:', hazards),
    ...section('Before you go back to cert-manager:', rotations),
    '',
    `${count('served')} served, ${count('differs')} with a difference, ${count('not served')} refused.`,
  ]);
}

function convert(migration: Migration, home: string): void {
  for (const finding of migration.findings) {
    const { object, support, remarks } = finding;
    const converted = migration.converted(finding);
    if (converted) process.stdout.write(`---\n${stringify(converted, { version: '1.1', lineWidth: 0 })}`);
    else
      tell(
        `${labelOf(object)} is left out. ${support === 'not served' ? remarks.join(' ') : 'Its owner makes it, so change that.'}`,
      );
    if (converted && object.kind === 'ClusterIssuer' && !(object.spec as Fields).selfSigned)
      tell(
        `${labelOf(object)} has its Secrets in ${home}. Run the operator with --cluster-resource-namespace ${home}.`,
      );
  }
}

async function migrate(paths: string[], options: MigrateOptions): Promise<void> {
  const home = options.clusterResourceNamespace;
  const objects = paths.length > 0 ? fromFiles(paths) : await fromCluster(options);
  const migration = new Migration({ objects, home, complete: paths.length === 0, now: Date.now() });
  if (options.check) report(migration);
  else convert(migration, home);
  if (migration.findings.some(({ support }) => support === 'not served')) process.exitCode = 1;
}

export function addMigrate(program: Command): void {
  const command = withCluster(
    program
      .command('migrate')
      .description("print cert-manager's objects as Perennial's, or check that they can be served"),
  )
    .argument('[paths...]', 'files or folders of manifests, or "-"; without any, the cluster')
    .option(
      '--check',
      'list what is served, what would be reissued and what to watch out for; exit with 1 if something is not served',
    )
    .option('-n, --namespace <name>', 'default: every namespace', parseNamespace)
    .addOption(new Option('-A, --all-namespaces', 'the default').conflicts('namespace'))
    .option(
      '--cluster-resource-namespace <name>',
      'where the Secrets of its ClusterIssuers are',
      parseNamespace,
      certManagerHome,
    )
    .action(migrate);
  withExamples(command, 'perennial migrate --check', 'perennial migrate manifests/ > perennial.yaml');
}
