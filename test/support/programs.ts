/** The outside programs that tests run. One on PATH is used; any other comes from conda-forge, into .tools/. */
import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const repository = fileURLToPath(new URL('../..', import.meta.url));
const tools = join(repository, '.tools');

const packages = {
  etcd: 'etcd',
  'kube-apiserver': 'kubernetes-server',
  'kube-controller-manager': 'kubernetes-server',
  kubectl: 'kubernetes-client',
  openssl: 'openssl',
  // With the compiler, which running a Java source file needs.
  javac: 'openjdk',
  java: 'openjdk',
};

const find = (name) =>
  [...(process.env.PATH ?? '').split(delimiter), join(tools, 'bin')]
    .map((directory) => join(directory, name))
    .find(existsSync);

export function install(names = Object.keys(packages)) {
  const missing = [...new Set(names.filter((name) => !find(name)).map((name) => packages[name]))];
  if (missing.length === 0) return;
  const micromamba = find('micromamba');
  if (!micromamba) {
    throw new Error(
      `The tests need ${missing.join(', ')}. Put the programs on PATH, or install micromamba, which fetches them: ` +
        'https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html',
    );
  }
  console.error(`Installing ${missing.join(', ')} into .tools/`);
  const verb = existsSync(join(tools, 'conda-meta')) ? 'install' : 'create';
  execFileSync(
    micromamba,
    [verb, '--yes', '--quiet', '--prefix', tools, '--override-channels', '-c', 'conda-forge', ...missing],
    {
      stdio: ['ignore', 2, 2],
    },
  );
}

export function program(name) {
  install([name]);
  return find(name);
}
