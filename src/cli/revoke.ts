import { InvalidArgumentError, type Command } from 'commander';
import { revocationReasonIn, revocationReasons, type RevocationReason } from '../api/annotations.ts';
import { withExamples } from './examples.ts';
import { leaveRequest, withRequestFlags, yesFlag, type RequestOptions } from './request.ts';

const known = Object.keys(revocationReasons).join(', ');

function parseReason(text: string): RevocationReason {
  const byCode = Object.entries(revocationReasons).find(([, code]) => String(code) === text)?.[0];
  const reason = revocationReasonIn(byCode ?? text.replaceAll(' ', ''));
  if (!reason) throw new InvalidArgumentError(`Use one of: ${known}.`);
  return reason;
}

export function addRevoke(program: Command): void {
  const command: Command = withRequestFlags(
    program.command('revoke').description('ask the operator to revoke a certificate, and reissue it with a new key'),
  )
    .argument('<name>', 'the Certificate')
    .option('--reason <reason>', `one of ${known}`, parseReason, 'unspecified')
    .addOption(yesFlag())
    .action((name: string, { reason, ...options }: RequestOptions & { reason: RevocationReason }) =>
      leaveRequest(name, 'revoke', options, command, reason),
    );
  withExamples(command, 'perennial revoke api -n shop --reason keyCompromise');
}
