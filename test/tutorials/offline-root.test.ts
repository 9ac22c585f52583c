import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { program } from '../support/programs.ts';
import { handshake } from '../support/tls.ts';
import { commands, tutorial } from '../support/tutorial.ts';

it('holds two ceremonies with OpenSSL as the safe, and no handshake fails', async () => {
  const page = tutorial('offline-root.md', {
    substitutions: { 'api.shop.example': 'api.test' },
    bin: commands({ openssl: [program('openssl')] }),
  });
  await page.finish();
  const [before, after] = ['old', 'out/default/api'].map((folder) =>
    Object.fromEntries(
      ['tls.crt', 'tls.key', 'ca.crt'].map((file) => [file, readFileSync(join(page.cwd, folder, file))]),
    ),
  );
  expect([await handshake(before, after, 'api.test'), await handshake(after, before, 'api.test')]).toEqual([
    'OK',
    'OK',
  ]);
});
