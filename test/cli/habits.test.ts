import { expect, it } from 'vitest';
import packageJson from '../../package.json' with { type: 'json' };
import { createProgram } from '../../src/cli/program.ts';
import { folders } from '../support/folder.ts';
import { certificate, pki } from '../support/manifests.ts';
import { command, onTerminal, perennial, run, start, until } from '../support/processes.ts';

it('has examples in the help of every command', async () => {
  for (const one of (await createProgram()).commands.filter((found) => !found.name().startsWith('_'))) {
    let help = '';
    one.configureOutput({ writeOut: (text) => (help += text) }).outputHelp();
    expect(help).toMatch(new RegExp(`Examples:\\n.*perennial ${one.name()}`));
  }
});

it('tells its version, and suggests what a slip may have meant', async () => {
  expect((await perennial('--version')).stdout).toBe(`${packageJson.version}\n`);
  expect((await perennial('explian')).stderr).toContain('Did you mean explain?');
  expect((await perennial('status', '--wacth')).stderr).toContain('Did you mean --watch?');
});

it('completes commands, flags, choices and the names of Certificates in bash', async () => {
  const folder = folders([...pki(), certificate('api')]);
  await folder.once();
  const lines = ['re', 'rotate --c', 'status -o ""', `explain --out ${folder.out} ""`];
  const script = `perennial() { "${process.execPath}" "${command}" "$@"; }; source <(perennial completion bash)
    ${lines.map((line) => `COMP_WORDS=(perennial ${line}); COMP_CWORD=$((\${#COMP_WORDS[@]} - 1)); _perennial; echo "\${COMPREPLY[*]}"`).join('\n')}`;
  expect((await run('bash', ['-c', script])).stdout).toBe(
    'renew revoke\n--context --cluster --cluster-resource-namespace --compromised\njson html\napi root\n',
  );
});

it('shows progress on a terminal, and nowhere else', async () => {
  const args = ['forecast', '--dir', folders([...pki(), certificate('api')]).dir];
  const shown = onTerminal(args);
  await shown.exited;
  expect([shown.output, (await perennial(...args)).stderr]).toEqual([
    expect.stringMatching(/Forecasting 2\S+, \d+%/),
    '',
  ]);
});

it('keeps its log to JSON when Node has a warning of its own', async () => {
  const { dir, out } = folders(pki());
  const warns = "data:text/javascript,process.on('SIGUSR2', () => process.emitWarning('Something is odd.'))";
  const operator = start(process.execPath, ['--import', warns, command, 'run', '--dir', dir, '--out', out]);
  await until(() => operator.output.includes('Issued'));
  operator.signal('SIGUSR2');
  await until(() => operator.output.includes('odd'));
  await operator.stop();
  expect(
    operator.output
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line)),
  ).toContainEqual(expect.objectContaining({ level: 'warn', msg: 'Warning: Something is odd.' }));
});
