import { Option, type Command } from 'commander';
import { withExamples } from './examples.ts';
import { leaveRequest } from './request.ts';
import { withTarget, type TargetOptions } from './target.ts';

interface RotateOptions extends TargetOptions {
  now?: boolean;
  compromised?: boolean;
}

export function addRotate(program: Command): void {
  const command = withTarget(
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
    .action((name: string, { now, compromised, ...options }: RotateOptions) => {
      const planned = now ? 'rotate-now' : 'rotate';
      return leaveRequest(name, compromised ? 'rotate-compromised' : planned, options);
    });
  withExamples(command, 'perennial rotate root -n shop', 'perennial rotate root --now --out certs');
}
