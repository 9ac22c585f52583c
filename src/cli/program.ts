import { Command } from 'commander';
import packageJson from '../../package.json' with { type: 'json' };
import { withExamples } from './examples.ts';

const groups: Record<string, Record<string, () => Promise<(program: Command) => void>>> = {
  'Run:': {
    run: async () => (await import('./run.ts')).addRun,
    crds: async () => (await import('./crds.ts')).addCrds,
  },
  'Look:': {
    status: async () => (await import('./status.ts')).addStatus,
    explain: async () => (await import('./explain.ts')).addExplain,
    inspect: async () => (await import('./inspect.ts')).addInspect,
  },
  'Ask for a change:': {
    renew: async () => (await import('./renew.ts')).addRenew,
    rotate: async () => (await import('./rotate.ts')).addRotate,
    revoke: async () => (await import('./revoke.ts')).addRevoke,
  },
  'With an offline CA:': {
    csr: async () => (await import('./offline.ts')).addCsr,
    import: async () => (await import('./offline.ts')).addImport,
  },
  'Work on manifests:': {
    check: async () => (await import('./check.ts')).addCheck,
    forecast: async () => (await import('./forecast.ts')).addForecast,
    migrate: async () => (await import('./migrate.ts')).addMigrate,
  },
  'Commands:': {
    completion: async () => (await import('./completion.ts')).addCompletion,
  },
};

/** If `only` names a command, the code of the others is not loaded. */
export async function createProgram(only = ''): Promise<Command> {
  const program = new Command('perennial')
    .description('Keeps declared certificates valid, on a Kubernetes cluster or in a folder.')
    .version(packageJson.version)
    .showHelpAfterError('Add --help to see the usage.')
    .configureHelp({ subcommandTerm: (command) => command.name() })
    .exitOverride();
  const known = Object.values(groups).some((commands) => Object.hasOwn(commands, only));
  for (const [heading, commands] of Object.entries(groups))
    for (const [name, load] of Object.entries(commands))
      if (!known || name === only) (await load())(program.commandsGroup(heading));
  return withExamples(
    program,
    'perennial run --dir manifests --out certs',
    'perennial status -A',
    'perennial explain api -n shop',
  );
}

/** kubectl takes its flags before the command too, and `-n=shop`. */
export function asKubectlWould(args: string[]): string[] {
  const words = args.flatMap((word) => /^(-[no])=(.*)$/.exec(word)?.slice(1) ?? [word]);
  let at = 0;
  for (let flag; (flag = /^(?:-n|--(?:namespace|kubeconfig|context|cluster|user|as))(=|$)/.exec(words[at] ?? ''));)
    at += flag[1] ? 1 : 2;
  return [...words.slice(at, at + 1), ...words.slice(0, at), ...words.slice(at + 1)];
}
