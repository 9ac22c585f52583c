import { once } from 'node:events';
import { createServer } from 'node:https';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { kubectlWith, writeKubeconfig } from '../support/cluster.ts';
import { caIssuer, certificate, intermediate, pki } from '../support/manifests.ts';
import { run } from '../support/processes.ts';
import { program, repository } from '../support/programs.ts';
import { simulate } from '../support/world.ts';
import { opensslCA, temporaryFile, verify } from '../support/x509.ts';

it.each([
  ['a leaf under the root', 'ca'],
  ['a leaf under an intermediate', 'mid'],
])(
  'OpenSSL, Go and Java accept %s with any of its roots, over two rotations and from RSA to ECDSA',
  async (_, name) => {
    const leaf = certificate('api', { issuerRef: { name }, ipAddresses: ['127.0.0.1'] });
    const world = await simulate(
      [...pki({ privateKey: { algorithm: 'RSA' } }), intermediate('mid'), caIssuer('mid', 'mid'), leaf],
      { start: Date.now() - 3 * 3_600_000 },
    );
    const roots = [world.files('root')['tls.crt']];
    for (const rotate of [
      () => world.edit('root', { privateKey: { algorithm: 'ECDSA' } }),
      () => world.request('root', 'rotate'),
    ]) {
      await rotate();
      await world.advance('1h');
      roots.push(world.files('root')['tls.crt']);
    }
    expect(new Set(roots).size).toBe(3);
    const [oldest, old, current] = roots;
    // The last is a stranger with the same name, to show that each judge can refuse.
    const trusts = [oldest, old, current + old, old + current, current, opensslCA({ subject: '/CN=root' })['tls.crt']];
    const expected = ['OK', 'OK', 'OK', 'OK', 'OK', 'refused'];

    const files = world.files('api');
    const server = createServer({ key: files['tls.key'], cert: files['tls.crt'] }, (_request, response) =>
      response.end('OK'),
    );
    await once(server.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => server.close());
    const { port } = server.address();

    expect(trusts.map((trust) => (verify(files['tls.crt'], trust) === 'OK' ? 'OK' : 'refused'))).toEqual(expected);
    const go = [];
    for (const trust of trusts) {
      const kubeconfig = writeKubeconfig(
        temporaryFile(),
        { server: `https://127.0.0.1:${port}`, 'certificate-authority': temporaryFile(trust) },
        { token: 'none' },
      );
      const { stdout, stderr } = await kubectlWith(kubeconfig)(['get', '--raw', '/']);
      go.push(stderr.includes('x509') ? 'refused' : stdout);
    }
    expect(go).toEqual(expected);
    const java = await run(program('java'), [
      join(repository, 'test/support/Handshake.java'),
      port,
      ...trusts.map(temporaryFile),
    ]);
    expect(java.stdout.trim().split('\n'), java.stderr).toEqual(expected.flatMap((verdict) => [verdict, verdict]));
  },
);
