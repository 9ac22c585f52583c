/** The outside programs that tests run. One on PATH is used; any other comes from conda-forge or Debian, into .tools/. */
import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { unpackDebian } from './debian.ts';

export const repository = fileURLToPath(new URL('../..', import.meta.url));
const tools = join(repository, '.tools');
const [conda, debian] = [join(tools, 'conda'), join(tools, 'debian')];

const fromConda = {
  etcd: 'etcd',
  'kube-apiserver': 'kubernetes-server',
  'kube-controller-manager': 'kubernetes-server',
  kubectl: 'kubernetes-client',
  openssl: 'openssl',
  // With the compiler, which running a Java source file needs.
  javac: 'openjdk',
  java: 'openjdk',
  keytool: 'openjdk',
  moto_server: 'moto',
  traefik: 'traefik',
  vault: 'vault',
  sqlite3: 'sqlite',
  helm: 'kubernetes-helm',
  lua: 'lua',
  actionlint: 'actionlint',
  curl: 'curl',
  initdb: 'postgresql',
  postgres: 'postgresql',
  psql: 'postgresql',
};
const fromDebian = {
  pebble: 'pebble',
  named: 'bind9',
  nsupdate: 'bind9-dnsutils',
  cfssl: 'golang-cfssl',
  promtool: 'prometheus',
  chromium: 'chromium',
  nginx: 'nginx',
  tinyproxy: 'tinyproxy-bin',
  microsocks: 'microsocks',
  easyrsa: 'easy-rsa',
  'systemd-analyze': 'systemd',
};

const works = new Map();
/** A version manager leaves a stand-in on PATH for a program that only another of its versions has. */
function runs(file) {
  if (!works.has(file)) works.set(file, !file.includes('/shims/') || spawnSync(file, ['--help']).status === 0);
  return works.get(file);
}

const find = (name) =>
  [...(process.env.PATH ?? '').split(delimiter), join(conda, 'bin'), join(debian, 'bin')]
    .map((directory) => join(directory, name))
    .find((file) => existsSync(file) && runs(file));

function installer(name, packages, where) {
  if (find(name)) return find(name);
  throw new Error(`The tests need ${packages.join(', ')}. Put the programs on PATH, or ${where}`);
}

function installFromConda(packages) {
  const micromamba = installer(
    'micromamba',
    packages,
    'install micromamba, which fetches them: https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html',
  );
  const verb = existsSync(join(conda, 'conda-meta')) ? 'install' : 'create';
  const flags = ['--yes', '--quiet', '--prefix', conda, '--override-channels', '-c', 'conda-forge'];
  execFileSync(micromamba, [verb, ...flags, ...packages], { stdio: ['ignore', 2, 2] });
}

function installFromDebian(packages) {
  const aptGet = installer('apt-get', packages, 'run the tests on Debian or Ubuntu.');
  const root = unpackDebian(aptGet, packages, debian);
  mkdirSync(join(debian, 'bin'), { recursive: true });
  for (const name of Object.keys(fromDebian)) {
    const path = [
      `usr/lib/${name}/${name}`,
      `usr/bin/${name}`,
      `usr/sbin/${name}`,
      `usr/share/${fromDebian[name]}/${name}`,
    ].find((candidate) => existsSync(join(root, candidate)));
    const libraries =
      '$(printf "%s:" "$root"/usr/lib/*-linux-* "$root"/usr/lib/*-linux-*/pulseaudio "$root"/usr/lib/*-linux-*/systemd)';
    const script = `#!/bin/sh\nroot="$(dirname "$0")/../root"\nLD_LIBRARY_PATH="${libraries}" exec "$root/${path}" "$@"\n`;
    if (path) writeFileSync(join(debian, 'bin', name), script, { mode: 0o755 });
  }
}

export function install(names = Object.keys({ ...fromConda, ...fromDebian })) {
  for (const [source, fetch] of [
    [fromConda, installFromConda],
    [fromDebian, installFromDebian],
  ]) {
    const missing = [...new Set(names.filter((name) => source[name] && !find(name)).map((name) => source[name]))];
    if (missing.length === 0) continue;
    console.error(`Installing ${missing.join(', ')} into .tools/`);
    fetch(missing);
  }
}

/** For PBMAC1, which the one on PATH may be too old for. */
export function recentOpenssl() {
  const isRecent = (file) =>
    existsSync(file) && /OpenSSL (3\.([4-9]|\d\d)|[4-9])/.test(execFileSync(file, ['version']));
  if (isRecent(program('openssl'))) return program('openssl');
  const own = join(conda, 'bin', 'openssl');
  if (!isRecent(own)) installFromConda(['openssl>=3.4']);
  return own;
}

/** It is in neither list above, so that "npm test" never installs it. */
export function recentGo() {
  const isRecent = (file) => file && existsSync(file) && /go1\.(2[5-9]|[3-9]\d)/.test(execFileSync(file, ['version']));
  if (isRecent(find('go'))) return find('go');
  const own = join(conda, 'bin', 'go');
  if (!isRecent(own)) installFromConda(['go-nocgo>=1.25']);
  return own;
}

export function program(name) {
  install([name]);
  return find(name);
}
