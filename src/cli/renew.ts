import type { Command } from 'commander';
import { leaveRequest } from './request.ts';
import { withTarget, type TargetOptions } from './target.ts';

export function addRenew(program: Command): void {
  withTarget(program.command('renew').description('ask the operator to renew a Certificate now'))
    .argument('<name>', 'the Certificate')
    .action((name: string, options: TargetOptions) => leaveRequest(name, 'renew', options));
}
