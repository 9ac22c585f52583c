import { Option, type Command } from 'commander';
import { stringify } from 'yaml';
import { certManagerHome } from '../api/cert-manager.ts';
import { flagDifferences } from '../compat/cert-manager/differences.ts';
import { isTrustBundle, readBundle } from '../compat/trust-manager/translate.ts';
import { flagsOf, labelOf, Migration, programOf, trustSettingsIn } from '../reports/migration.ts';
import { rehearse, type Stage } from '../reports/rehearsal.ts';
import type { Fields, Resource } from '../runtime/store.ts';
import { withExamples } from './examples.ts';
import { fromCluster, fromFiles, type Found } from './inventory.ts';
import { openTarget, parseNamespace, withCluster, type TargetOptions } from './target.ts';
import { print, tell } from './terminal.ts';

interface MigrateOptions extends TargetOptions {
  check?: boolean;
  clusterResourceNamespace: string;
  trustNamespace?: string;
}

/** Returns whether the takeover can go ahead. */
async function report(stage: Stage, { unread, noFlags }: Found): Promise<boolean> {
  const programs = stage.objects.flatMap((object) =>
    [flagsOf(object) ?? []].flat().map((flags) => ({ object, flags })),
  );
  const [name, kind, group] = ['name', 'kind', 'group'].map((part) =>
    programs.map(({ flags }) => flags.get(`--default-issuer-${part}`)).find(Boolean),
  );
  const { changes, warnings, roots, certificates, breaks } = await rehearse({
    ...stage,
    defaultIssuer: { name, kind, group },
  });
  const migration = new Migration(stage, certificates);
  const marked = changes.flatMap(({ object, what }) => (what ? [] : [labelOf(object)]));
  const writes = changes.flatMap(({ object, what, loses }) => {
    const loss =
      object.kind === 'Secret'
        ? ' That key is not from cert-manager, and would be lost.'
        : ' Nothing would renew its Secret.';
    return what ? [`${labelOf(object)} ${what}.${loses ? loss : ''}`] : [];
  });
  const flags = programs.flatMap((program) =>
    flagDifferences(program.flags, programOf(program.object) === 'trust-manager' ? 'TrustFlag' : 'Flag').map(
      (line) => `${labelOf(program.object)}: ${line}`,
    ),
  );
  const { unknown } = migration;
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
    ...section('Would be written:', writes),
    ...section(
      'Roots that would come and go:',
      roots.flatMap(({ lines }) => lines),
    ),
    ...section("Would get only a status, or Perennial's own labels and annotations:", marked),
    ...section('Would be warned of:', warnings),
    ...section("Rights that Perennial's account needs:", migration.rights),
    ...section('Not known:', unknown),
    ...section("cert-manager's flags:", flags),
    ...section('Not checked:', [...unread, ...(noFlags ? [`cert-manager's flags: ${noFlags}`] : [])]),
    ...section('Before you remove cert-manager:', hazards),
    ...section('Before you go back to cert-manager:', rotations),
    '',
    `${count('served')} served, ${count('differs')} with a difference, ${count('not served')} refused.`,
  ]);
  return (
    count('not served') + unknown.length + unread.length === 0 &&
    !breaks &&
    !changes.some(({ loses }) => loses) &&
    !roots.some(({ unexplained }) => unexplained)
  );
}

const howToSwitch =
  'Apply this, and wait until "perennial status -A" shows the new objects Ready. Then delete the old ones with "kubectl delete --cascade=orphan": they may own their Secrets.';

const whyLeft = (object: Resource): string =>
  isTrustBundle(object) && !object.metadata.ownerReferences
    ? 'It has no target.'
    : 'Its owner makes it, so change that.';

function convert(migration: Migration, { home, trustManager }: Stage): void {
  for (const finding of migration.findings) {
    const { object, support, remarks } = finding;
    const converted = migration.converted(finding);
    if (converted) process.stdout.write(`---\n${stringify(converted, { version: '1.1', lineWidth: 0 })}`);
    else tell(`${labelOf(object)} is left out. ${support === 'not served' ? remarks.join(' ') : whyLeft(object)}`);
    const reads = isTrustBundle(object) && readBundle(object).value?.sources.some((one) => one.secret ?? one.configMap);
    if (converted && reads && trustManager)
      tell(
        `${labelOf(object)} has its sources in ${trustManager.namespace}. Run the operator with --cluster-resource-namespace ${trustManager.namespace}.`,
      );
    if (converted && isTrustBundle(object) && (trustManager?.dropExpired || trustManager?.targetNamespaces))
      tell(
        `${labelOf(object)} will keep expired certificates, and go to every namespace that it selects. trust-manager's flags do not carry over.`,
      );
    if (converted && object.kind === 'ClusterIssuer' && !(object.spec as Fields).selfSigned)
      tell(
        `${labelOf(object)} has its Secrets in ${home}. Run the operator with --cluster-resource-namespace ${home}.`,
      );
  }
}

async function migrate(paths: string[], options: MigrateOptions): Promise<void> {
  const home = options.clusterResourceNamespace;
  const target = paths.length > 0 ? undefined : await openTarget(options);
  const found = target
    ? await fromCluster(target, options.namespace, home, options.check === true, options.trustNamespace)
    : fromFiles(paths);
  const stage = {
    objects: found.objects,
    home,
    complete: target !== undefined,
    now: Date.now(),
    apiServerCa: target?.ca,
    trustManager: trustSettingsIn(found.objects, options.trustNamespace),
    signers: found.signers,
  };
  if (options.check) return void ((await report(stage, found)) || (process.exitCode = 1));
  // What is printed is applied, so it must not lack a file.
  if (found.unread[0]) throw new Error(found.unread[0]);
  const migration = new Migration(stage);
  convert(migration, stage);
  if (migration.findings.some((finding) => migration.converted(finding))) tell(howToSwitch);
  if (migration.findings.some(({ support }) => support === 'not served')) process.exitCode = 1;
}

export function addMigrate(program: Command): void {
  const command = withCluster(
    program
      .command('migrate')
      .description(
        "print the objects of cert-manager and trust-manager as Perennial's, or check that they can be served",
      ),
  )
    .argument('[paths...]', 'files or folders of manifests, or "-"; without any, the cluster')
    .option(
      '--check',
      'list what is served and what a takeover would write; exit with 1 if something is not served, known or read, or would be lost or stop being Ready',
    )
    .option('-n, --namespace <name>', 'default: every namespace', parseNamespace)
    .addOption(new Option('-A, --all-namespaces', 'the default').conflicts('namespace'))
    .option(
      '--cluster-resource-namespace <name>',
      'where the Secrets of its ClusterIssuers are',
      parseNamespace,
      certManagerHome,
    )
    .option(
      '--trust-namespace <name>',
      "where the sources of trust-manager's Bundles are (default: as its Deployment says, or cert-manager)",
      parseNamespace,
    )
    .action(migrate);
  withExamples(command, 'perennial migrate --check', 'perennial migrate manifests/ > perennial.yaml');
}
