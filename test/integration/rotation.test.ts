import { expect, it } from 'vitest';
import { folders } from '../support/folder.ts';
import { caIssuer, certificate, intermediate, pki } from '../support/manifests.ts';
import { until } from '../support/processes.ts';
import { handshake } from '../support/tls.ts';
import { certsOf, endOf } from '../support/x509.ts';

it(
  'completes mutual TLS between every pair of unexpired copies, through three rotations of a 30-second root and kill -9',
  { timeout: 180_000 },
  async () => {
    const dnsNames = ['peer.test'];
    const leaves = [
      certificate('a', { dnsNames }),
      certificate('b', { dnsNames, duration: '12s' }),
      certificate('c', { dnsNames, issuerRef: { name: 'mid' } }),
    ];
    const folder = folders([...pki({ duration: '30s' }), intermediate('mid'), caIssuer('mid', 'mid'), ...leaves]);
    let operator = folder.start();
    await until(() => ['a', 'b', 'c'].every(folder.files));

    const copies = new Map();
    const [roots, staged, failures] = [new Set(), new Set(), []];
    let handshakes = 0;
    const crash = async () => {
      await operator.stop('SIGKILL');
      operator = folder.start();
    };
    const alive = ({ end }) => Date.now() < end;
    const step = async () => {
      const root = folder.files('root');
      // Once just after a Stage, and once just after a Promote, when the leaves are in the middle of following it.
      if (root['next.crt'] && !staged.has(root['next.crt']) && staged.add(root['next.crt']).size === 1) await crash();
      if (!roots.has(root['tls.crt']) && roots.add(root['tls.crt']).size === 3) await crash();
      for (const name of ['a', 'b', 'c']) {
        const files = folder.files(name);
        const copy = { name, files, end: endOf(certsOf(files['tls.crt'])[0]) };
        if (!alive(copy)) failures.push(`${name} has expired`);
        const id = files['tls.crt'] + files['ca.crt'];
        if (copies.has(id)) continue;
        copies.set(id, copy);
        for (const other of [...copies.values()].filter(alive)) {
          for (const [server, client] of [
            [copy, other],
            [other, copy],
          ]) {
            const outcome = await handshake(server.files, client.files, 'peer.test');
            handshakes++;
            if (outcome !== 'OK' && alive(server) && alive(client))
              failures.push(`${client.name} to ${server.name}: ${outcome}`);
          }
        }
      }
      return (
        roots.size >= 4 &&
        ['a', 'b', 'c'].every(
          (name) =>
            folder.files(name)['tls.crt'].endsWith(root['cross.crt']) &&
            copies.has(folder.files(name)['tls.crt'] + folder.files(name)['ca.crt']),
        )
      );
    };
    await until(step, { timeout: 150_000, every: 10 });
    await operator.stop();
    expect(failures).toEqual([]);
    expect(handshakes).toBeGreaterThan(200);
  },
);
