import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { expect, it } from 'vitest';
import { readPem, toPem } from './pem.ts';

const pem = toPem('CERTIFICATE', Buffer.from('root'));
const [utf8, utf16, marked] = [Buffer.from(pem), Buffer.from(pem, 'utf16le'), Buffer.from(`\uFEFF${pem}`, 'utf16le')];

it.each([
  ['UTF-8 twice', [utf8, utf8], ['root', 'root']],
  ['UTF-16 twice', [marked, marked], ['root', 'root']],
  ['big-endian UTF-16', [Buffer.from(marked).swap16()], ['root']],
  ['UTF-16 with no mark', [utf16], [undefined]],
  ['UTF-16 after UTF-8, as ">>" in PowerShell leaves it', [utf8, utf16], ['root', undefined]],
  ['UTF-8 after UTF-16', [marked, utf8], ['root', undefined]],
])('skips no block in silence in %s', (_, parts, expected) => {
  expect(readPem(legacyHookDecode(Buffer.concat(parts))).map(({ der }) => der?.toString())).toEqual(expected);
});
