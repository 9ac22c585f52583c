/** `csr` and `import`: the way to an offline CA and back. Both go by the Certificate's status, and read no Secret. */
import { InvalidArgumentError, type Command } from 'commander';
import { randomUUID } from 'node:crypto';
import { importPrefix, mostImportBytes, mostImportCerts, type OfflineStatus } from '../api/offline.ts';
import { describeProblems } from '../api/problems.ts';
import { judgeImport } from '../core/offline/answer.ts';
import { importsOn, knownIn } from '../core/offline/status.ts';
import { isExternal, issuerRefOf, kindOf, specOf, type Certificate } from '../core/references.ts';
import { readDesired } from '../core/request/desired.ts';
import { conditionOf } from '../core/status/conditions.ts';
import { faultOf } from '../core/status/health.ts';
import { certsToPem } from '../pki/cert.ts';
import { describeRef, refTo } from '../runtime/refs.ts';
import { answerFrom, isIdle } from './answer.ts';
import { readBrought } from './brought-files.ts';
import { withExamples } from './examples.ts';
import { findCertificate, openTarget, withTarget, type Target, type TargetOptions } from './target.ts';
import { print, tell } from './terminal.ts';

interface ImportOptions extends TargetOptions {
  newRoot?: string;
  dryRun?: boolean;
}

/** As OpenSSL, Windows or Perennial prints it. */
function parseFingerprint(text: string): string {
  const hex = text.replace(/^.*=|^sha-?256:|[\s:\p{Cf}]/giu, '').toLowerCase();
  if (/^[0-9a-f]{64}$/.test(hex)) return hex;
  throw new InvalidArgumentError(
    'Give the 64 hex digits that "openssl x509 -noout -fingerprint -sha256" prints of the root.',
  );
}

async function statusOf(target: Target, certificate: Certificate): Promise<OfflineStatus> {
  if (certificate.status?.offline) return certificate.status.offline;
  const [label, ref] = [describeRef(refTo(certificate)), issuerRefOf(certificate)];
  const spec = isExternal(ref) ? {} : specOf(await target.get(kindOf(ref), ref).catch(() => undefined));
  if (spec && !('offline' in spec))
    throw new Error(
      `${label}: ${describeRef(ref)} is not an offline issuer, and signs by itself. Check the name, or spec.issuerRef.`,
    );
  const why = faultOf(certificate, Date.now()) ?? conditionOf(certificate, 'Renewable');
  throw new Error(`${label}: its status tells of no offline CA yet. ${why?.message ?? 'Is the operator running?'}`);
}

async function printRequest(name: string, options: TargetOptions): Promise<void> {
  const target = await openTarget(options);
  const certificate = await findCertificate(target, name);
  const { request, neededBy } = await statusOf(target, certificate);
  const [label, ready] = [describeRef(refTo(certificate)), conditionOf(certificate, 'Ready')];
  if (ready?.observedGeneration !== certificate.metadata.generation)
    throw new Error(`${label}: the operator has not handled this spec yet, so the request may change. Is it running?`);
  if (!request) {
    const early = `To get one before its time, run "perennial renew ${certificate.metadata.name}".`;
    throw new Error(`${label}: no request waits. ${conditionOf(certificate, 'ImportNeeded')?.message ?? early}`);
  }
  if (!neededBy) tell(`${label} needs no answer to this request now.`);
  process.stdout.write(request);
}

async function importFiles(name: string, files: string[], options: ImportOptions): Promise<void> {
  const target = await openTarget(options);
  const certificate = await findCertificate(target, name);
  const ref = refTo(certificate);
  const [label, kind, place] = [describeRef(ref), kindOf(ref), { namespace: ref.namespace, name: ref.name }];
  const refusal = (why: string): Error => new Error(`${label}: ${why} Nothing was changed.`);
  const { value: desired, problems } = readDesired(certificate);
  if (!desired) throw new Error(`${label}: ${describeProblems(problems)}`);
  const status = await statusOf(target, certificate);
  const known = { ...knownIn(status), inUse: certificate.status?.fingerprint };

  const brought = { ...(await readBrought(files)), newRoot: options.newRoot };
  const [certs = [], crls = []] = [brought.certs, brought.crls].map((list) =>
    list.map(({ der }) => der.toString('base64')),
  );
  const value = JSON.stringify({ certs, crls, newRoot: options.newRoot });
  if (value.length > (mostImportBytes * 4) / 3 || certs.length + crls.length > mostImportCerts)
    throw refusal(
      `An import takes ${mostImportCerts} certificates and CRLs at most, of 128 KiB as DER. Give only the answer, its chain and its CRLs.`,
    );
  const verdict = judgeImport(brought, known, desired, Date.now());
  if (typeof verdict === 'string') throw refusal(verdict);
  // The stick often still holds the files of the last ceremony.
  const unanswered = !verdict.answers && status.neededBy !== undefined;
  const waits = `the request that waits. Have the CA sign what "perennial csr ${ref.name}" prints now.`;
  if (verdict.report.length === 0) {
    if (unanswered && brought.certs.length > 0)
      throw refusal(`It has all of that already, and none of it answers ${waits}`);
    return print([`${label}: it has all of that already.`]);
  }
  const report = [...verdict.report, ...(unanswered ? [`This does not answer ${waits}`] : [])];
  if (options.dryRun)
    return print([`${label}: this would be imported.`, ...report, 'Nothing was changed, because of --dry-run.']);

  const annotation = `${importPrefix}${Date.now()}-${randomUUID().slice(0, 8)}`;
  const annotate = (text: string | null): Promise<unknown> =>
    target.patch(kind, place, { metadata: { annotations: { [annotation]: text } } });
  await annotate(value);
  if (await isIdle(target))
    return print([`${label}: checked.`, ...report, 'No operator is running on this folder. Its next run imports it.']);
  const { refused } = await answerFrom(async () => {
    // On a folder, the annotation itself waits for the operator.
    if (target.folder?.hasRequests()) return undefined;
    const found = await findCertificate(target, name);
    const left = importsOn(found).find((one) => one.annotation === annotation);
    if (left) return left.refused ? left : undefined;
    // The status that tells of it follows the answer.
    const [shown, wanted] = [knownIn(found.status?.offline ?? {}).path, verdict.path].map(certsToPem);
    return shown === wanted ? { refused: undefined } : undefined;
  }, label);
  if (refused) {
    await annotate(null);
    throw refusal(refused);
  }
  const held = conditionOf(await findCertificate(target, name), 'Issuing');
  const isHeld = verdict.answers && held && !['UpToDate', 'RenewalDisabled'].includes(held.reason);
  print([`${label}: imported.`, ...report, ...(isHeld ? [`It is not in use yet. ${held.message}`] : [])]);
}

export function addCsr(program: Command): void {
  const command = withTarget(program.command('csr').description('print the request that waits for an offline CA'))
    .argument('<name>', 'the Certificate')
    .action(printRequest);
  withExamples(command, 'perennial csr issuing-ca -n pki > issuing-ca.csr');
}

export function addImport(program: Command): void {
  const command = withTarget(
    program.command('import').description("check an offline CA's answer or CRL, and hand it to the operator"),
  )
    .argument('<name>', 'the Certificate')
    .argument('<files...>', 'certificates and CRLs in any order, as PEM, DER or PKCS#7; "-" is standard input')
    .option('--new-root <sha256>', 'accept this root in the place of the one that is fixed', parseFingerprint)
    .option('--dry-run', 'check the files, and change nothing')
    .action(importFiles);
  withExamples(
    command,
    'perennial import issuing-ca -n pki issuing-ca.crt root.crt root.crl',
    'perennial import issuing-ca root.crl --out certs',
  );
}
