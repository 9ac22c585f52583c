import type { Command } from 'commander';
import { withExamples } from './examples.ts';
import { leaveRequest, withRequestFlags, type RequestOptions } from './request.ts';

export function addRenew(program: Command): void {
  const command: Command = withRequestFlags(
    program.command('renew').description('ask the operator to renew a Certificate now'),
  )
    .argument('<name>', 'the Certificate')
    .action(
      async (name: string, options: RequestOptions) => void (await leaveRequest(name, 'renew', options, command)),
    );
  withExamples(command, 'perennial renew api -n shop', 'perennial renew web --out certs');
}
