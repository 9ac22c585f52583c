#!/usr/bin/env node
import { CommanderError } from 'commander';
import { messageOf } from '../runtime/log.ts';
import { asKubectlWould, createProgram } from './program.ts';
import { tell } from './terminal.ts';

// A reader that has gone, such as `head`, is no reason to crash.
for (const stream of [process.stdout, process.stderr]) stream.on('error', () => undefined);

try {
  const args = asKubectlWould(process.argv.slice(2));
  await (await createProgram(args[0])).parseAsync(args, { from: 'user' });
} catch (error) {
  if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? 0 : 2;
  else {
    tell(`error: ${messageOf(error)}`);
    process.exitCode = 1;
  }
}
// Open connections and a key that is still being made must not keep the process alive, but output must get out.
process.stderr.write('', () => process.stdout.write('', () => process.exit()));
