// A stand-in for systemctl, for simple services. It runs the Exec lines of the units under $SYSTEMD_ROOT/etc/systemd/system,
// and keeps their process ids and logs in $SYSTEMD_ROOT/run. It refuses a verb that it does not know.
import { execFileSync, spawn } from 'node:child_process';
import { existsSync, mkdirSync, openSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

const root = process.env.SYSTEMD_ROOT;
const verb = process.argv.slice(2, -1).join(' ') || process.argv[2];
const name = process.argv.at(-1);
const pidFile = join(root, 'run', `${name}.main`);
const mainPid = existsSync(pidFile) ? readFileSync(pidFile, 'utf8') : undefined;
// As under systemd, a service sees nothing of the caller's environment.
const env = { PATH: process.env.PATH, SYSTEMD_ROOT: root };

function setting(key) {
  const unit = readFileSync(join(root, 'etc/systemd/system', `${name}.service`), 'utf8').replaceAll('\\\n', ' ');
  return new RegExp(`^${key}=(.*)`, 'm').exec(unit)?.[1];
}

function commandOf(key) {
  const [file, ...args] = setting(key).replace('$MAINPID', mainPid).split(/\s+/);
  return [file, args];
}

function start() {
  if (mainPid) return;
  if (setting('StateDirectory')) mkdirSync(join(root, 'var/lib', setting('StateDirectory')), { recursive: true });
  const log = openSync(join(root, 'run', `${name}.log`), 'a');
  const service = spawn(...commandOf('ExecStart'), { cwd: '/', env, stdio: ['ignore', log, log] });
  service.unref();
  writeFileSync(pidFile, String(service.pid));
}

function reload() {
  if (!mainPid) throw new Error(`${name}.service is not active, cannot reload.`);
  execFileSync(...commandOf('ExecReload'), { cwd: '/', env, stdio: 'inherit' });
}

function stop() {
  if (!mainPid) return;
  rmSync(pidFile);
  process.kill(Number(mainPid), setting('KillSignal') ?? 'SIGTERM');
}

const verbs = {
  'daemon-reload': () => undefined,
  'enable --now': start,
  start,
  reload,
  'try-reload-or-restart': () => mainPid && reload(),
  stop,
};
if (!Object.hasOwn(verbs, verb)) throw new Error(`The stand-in for systemctl cannot "${verb}".`);
verbs[verb]();
