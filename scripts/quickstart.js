// Runs the operator on examples/quickstart, and says what there is to see.
import { spawn } from 'node:child_process';
import { resolve } from 'node:path';

const out = 'out';
console.log(`
Perennial is running on the manifests in examples/quickstart, with no cluster. Stop it with Ctrl-C.
It issues a root CA and a 30-second leaf, and renews the leaf about every ten seconds.

The files:
  ${resolve(out)}/default/root-ca/   the CA
  ${resolve(out)}/default/web-tls/   tls.crt, tls.key and ca.crt of the leaf

To try, in another terminal:
  node dist/perennial.js status --out ${out}
  node dist/perennial.js rotate root --now --out ${out}
  rm -r ${out}/default/web-tls

On a real cluster:
  node dist/perennial.js crds | kubectl apply -f -
  kubectl apply -f examples/quickstart
  node dist/perennial.js run --kubeconfig ~/.kube/config
`);

const flags = ['--dir', 'examples/quickstart', '--out', out, '--log-format', 'text', ...process.argv.slice(2)];
const operator = spawn(process.execPath, ['dist/perennial.js', 'run', ...flags], { stdio: 'inherit' });
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => operator.kill(signal));
operator.on('exit', (code) => (process.exitCode = code ?? 1));
