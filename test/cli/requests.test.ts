import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, it } from 'vitest';
import { affectedBy } from '../../src/reports/affected.ts';
import { StoreError } from '../../src/runtime/store.ts';
import { folders } from '../support/folder.ts';
import {
  bundle,
  caIssuer,
  certificate,
  clusterIssuer,
  intermediate,
  issuer,
  pki,
  root,
  selfSigned,
} from '../support/manifests.ts';
import { command, start, until } from '../support/processes.ts';
import { simulate } from '../support/world.ts';
import { keyIn } from '../support/key-service.ts';

const shared = { issuerRef: { name: 'shared', kind: 'ClusterIssuer' } };
const manifests = [
  selfSigned('perennial/self'),
  root('perennial/root', { secretTemplate: { labels: { trusted: 'yes' } } }),
  clusterIssuer('shared', { ca: { secretName: 'root' } }),
  intermediate('shop/mid', shared),
  issuer('shop/ca', { ca: { secretName: 'mid' }, trustSecretName: 'trust' }),
  certificate('shop/api'),
  certificate('blog/web', shared),
  bundle('by-issuer', [{ issuerRef: { name: 'ca', namespace: 'shop' } }]),
  bundle('by-name', [{ secret: { name: 'root', key: 'ca.crt' } }]),
  bundle('by-label', [{ secret: { selector: { matchLabels: { trusted: 'yes' } }, key: 'ca.crt' } }]),
  ...pki(),
  certificate('apart'),
  bundle('apart', [{ issuerRef: { name: 'ca', namespace: 'default' } }]),
];

let folder;
const waiting = () =>
  readdirSync(join(folder.out, '.perennial'), { recursive: true }).filter((path) => path.startsWith('requests/'))
    .length;
beforeAll(async () => {
  folder = folders(manifests);
  expect((await folder.once()).code).toBe(0);
});

describe('--dry-run', () => {
  const mid = [
    'Certificate shop/mid, with Secret shop/mid',
    'Issuer shop/ca, with the trust Secret shop/trust',
    'Certificate shop/api, with Secret shop/api',
  ];
  const all = [
    'Certificate perennial/root, with Secret perennial/root',
    'ClusterIssuer shared',
    'Certificate blog/web, with Secret blog/web',
    ...mid,
    ...['by-issuer', 'by-label', 'by-name'].map((name) => `Bundle ${name}`),
  ];
  it.each([
    [['rotate', 'perennial/root'], /Stage +now/, all],
    [['rotate', 'perennial/root', '--compromised'], /Handshakes fail/, all],
    [['renew', 'shop/mid'], /The root stays/, mid],
    [['renew', 'shop/api'], /reissues it/, mid.slice(2)],
    [['revoke', 'shop/api'], /revokes the certificate with the serial number/, mid.slice(1)],
  ])('of %j says what would change and for whom, and changes nothing', async (args, outlook, affected) => {
    const before = waiting();
    const { code, stdout } = await folder.command(...args, '--dry-run');
    expect([code, stdout, waiting()]).toEqual([0, expect.stringMatching(outlook), before]);
    expect(stdout.split('Affected:\n')[1]).toBe(
      `${affected.map((line) => `  ${line}\n`).join('')}Nothing was changed, because of --dry-run.\n`,
    );
  });

  it('keeps to the namespace where it may not list more, and says so', async () => {
    const world = await simulate([...pki(), intermediate('mid'), caIssuer('mid', 'mid')]);
    const list = async (kind, namespace) => {
      if (!namespace) throw new StoreError('Refused', 'Forbidden.');
      return (await world.store.list(kind, { namespace })).items;
    };
    const reach = { homes: { clusterResourceNamespace: 'perennial' }, changesRoots: true };
    const { objects, unread } = await affectedBy({ list }, world.get('Certificate', 'root'), reach);
    expect([objects.at(-1), unread]).toEqual([
      'Issuer default/mid',
      ['Bundles', 'Certificates', 'ClusterIssuers', 'Issuers'],
    ]);
  });
});

describe('what cannot be undone', () => {
  const [revoke, compromised] = [
    ['revoke', 'apart'],
    ['rotate', 'root', '--compromised'],
  ];
  /** util-linux's `script` provides the terminal, and types what arrives in the pipe. */
  async function onTerminal(args, answer) {
    const before = waiting();
    const [line, keys] = [
      [process.execPath, command, ...args, '--out', folder.out].map((word) => `'${word}'`).join(' '),
      join(folder.base, 'keys'),
    ];
    const shown = start('sh', ['-c', 'rm -f "$1"; mkfifo "$1"; exec script -qefc "$0" /dev/null 0<>"$1"', line, keys]);
    if (answer !== undefined) {
      await until(() => shown.output.includes('[y/N]'));
      expect(waiting()).toBe(before);
      writeFileSync(keys, answer);
    }
    return { code: await shown.exited, output: shown.output, left: waiting() - before };
  }

  it.each([
    [revoke, 'y\n', 0],
    [revoke, '\n', 1],
    [compromised, 'YES\n', 0],
    [compromised, 'no\n', 1],
    [compromised, '\x04', 1],
  ])('%j is asked about on a terminal, and gets %j', async (args, answer, code) => {
    expect(await onTerminal(args, answer)).toEqual({
      code,
      left: 1 - code,
      output: expect.stringMatching(/Affected:[^]*Certificate default\/apart[^]*cannot be undone/),
    });
  });

  it.each([
    [[...revoke, '--yes'], 1],
    [[...compromised, '-y'], 1],
    [[...compromised, '--dry-run'], 0],
    [['rotate', 'root', '--now'], 1],
  ])('%j is not', async (args, left) => {
    expect(await onTerminal(args)).toEqual({ code: 0, left, output: expect.not.stringContaining('[y/N]') });
  });

  it('is never asked about elsewhere', async () => {
    const before = waiting();
    for (const args of [revoke, compromised])
      expect(await folder.command(...args)).toMatchObject({ code: 0, stdout: expect.stringContaining('requested.') });
    expect(waiting()).toBe(before + 2);
  });
});

it('says that a request may have to wait, if the status knows why', async () => {
  const held = folders(pki());
  await held.once();
  held.write(pki(keyIn('absent')));
  await held.once();
  const { stdout } = await held.command('rotate', 'root', '--compromised');
  expect(stdout.replace(/\s+/g, ' ')).toMatch(/This may have to wait.*KeyProvider default\/absent does not exist/);
});
