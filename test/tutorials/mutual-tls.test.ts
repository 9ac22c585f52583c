import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { freePort } from '../support/ports.ts';
import { program } from '../support/programs.ts';
import { commands, tutorial } from '../support/tutorial.ts';
import { certsOf } from '../support/x509.ts';

it('rotates a root under two services, and no handshake fails', async () => {
  const page = tutorial('mutual-tls.md', {
    substitutions: { 8443: await freePort() },
    bin: commands({ curl: [program('curl')] }),
  });
  const read = (path) => readFileSync(join(page.cwd, path), 'utf8');
  const leafOf = (name) => certsOf(read(`out/default/shop-${name}/tls.crt`))[0];
  const serials = () => ['api', 'web'].map((name) => `${name}=${leafOf(name).serialNumber.slice(0, 8)}`);

  await page.through('uniq web.log');
  const [oldApi, oldWeb] = serials();
  await page.finish();
  const [newApi, newWeb] = serials();

  const [oldRoot] = certsOf(read('old/ca.crt'));
  expect(['api', 'web'].map((name) => leafOf(name).verify(oldRoot.publicKey))).toEqual([false, false]);
  // The last command stops both services at once, so what the client says from then on does not count.
  const handshakes = read('web.log')
    .match(/^[^]*^OK.*/m)[0]
    .split('\n');
  expect([...new Set(handshakes)]).toEqual([
    `OK ${oldApi} ${oldWeb}`,
    `OK ${newApi} ${oldWeb}`,
    `OK ${newApi} ${newWeb}`,
  ]);
  expect(handshakes.length).toBeGreaterThan(50);
});
