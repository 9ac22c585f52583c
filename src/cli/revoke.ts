import { InvalidArgumentError, Option, type Command } from 'commander';
import { revocationReasonIn, revocationReasons, type RevocationReason } from '../api/annotations.ts';
import { readSerial } from '../core/revocation/by-serial.ts';
import { withExamples } from './examples.ts';
import { leaveRequest, withRequestFlags, yesFlag } from './request.ts';
import { reportAll } from './revoke-all.ts';
import { revokeBySerial, type SerialOptions } from './revoke-serial.ts';
import { homesOf } from './target.ts';

const known = Object.keys(revocationReasons).join(', ');

function parseReason(text: string): RevocationReason {
  const byCode = Object.entries(revocationReasons).find(([, code]) => String(code) === text)?.[0];
  const reason = revocationReasonIn(byCode ?? text.replaceAll(' ', ''));
  if (!reason) throw new InvalidArgumentError(`Use one of: ${known}.`);
  return reason;
}

function parseSerial(text: string): string {
  const serial = readSerial(text);
  if (!serial) throw new InvalidArgumentError('Write it in hex, as "openssl x509 -noout -serial" prints it.');
  return serial;
}

async function revoke(name: string | undefined, options: Partial<SerialOptions>, command: Command): Promise<void> {
  const { serial, issuer, reason = 'unspecified' } = options;
  if ((serial === undefined) !== (issuer === undefined)) command.error('error: --serial and --issuer go together.');
  if ((serial === undefined) === (name === undefined))
    command.error('error: give either the name of a Certificate, or --serial and --issuer.');
  if (serial !== undefined && issuer !== undefined) return revokeBySerial({ ...options, serial, issuer, reason });
  const left = await leaveRequest(name ?? '', 'revoke', options, command, reason);
  if (left && options.all) await reportAll(left, homesOf(command));
}

export function addRevoke(program: Command): void {
  const command: Command = withRequestFlags(
    program.command('revoke').description('ask the operator to revoke a certificate, and reissue it with a new key'),
  )
    .argument('[name]', 'the Certificate')
    .addOption(
      new Option('--all', 'its earlier, unexpired certificates too; exit with 1 if any is left').conflicts('serial'),
    )
    .option('--serial <hex>', 'in the place of a name: any certificate that --issuer has signed', parseSerial)
    .option('--issuer <name>', 'an Issuer or ClusterIssuer of the type ca, vault or cfssl')
    .option('--reason <reason>', `one of ${known}`, parseReason, 'unspecified')
    .addOption(yesFlag())
    .action(revoke);
  withExamples(
    command,
    'perennial revoke api -n shop --all --reason keyCompromise',
    'perennial revoke --serial 4f1c0a --issuer ca -n shop',
  );
}
