import { Option, type Command } from 'commander';
import { withExamples } from './examples.ts';
import { leaveRequest, withRequestFlags, yesFlag, type RequestOptions } from './request.ts';

interface RotateOptions extends RequestOptions {
  now?: boolean;
  compromised?: boolean;
}

export function addRotate(program: Command): void {
  const command: Command = withRequestFlags(
    program.command('rotate').description('ask the operator to replace a CA, and print what will happen and when'),
  )
    .argument('<name>', 'the Certificate')
    .option('--now', 'skip the wait between Stage and Promote; the cross certificate still keeps handshakes working')
    .addOption(
      new Option(
        '--compromised',
        'stop trusting every older root at once; handshakes fail until all have reloaded',
      ).conflicts('now'),
    )
    .addOption(yesFlag())
    .action(async (name: string, { now, compromised, ...options }: RotateOptions) => {
      const planned = now ? 'rotate-now' : 'rotate';
      await leaveRequest(name, compromised ? 'rotate-compromised' : planned, options, command);
    });
  withExamples(command, 'perennial rotate root -n shop', 'perennial rotate root --now --out certs');
}
