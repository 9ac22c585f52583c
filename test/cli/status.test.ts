import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import { chromium } from 'playwright-core';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { statusText } from '../../src/cli/status-text.ts';
import { forestOf } from '../../src/reports/forest.ts';
import { pageOf } from '../../src/reports/page.ts';
import { folders } from '../support/folder.ts';
import { caIssuer, certificate, intermediate, pki } from '../support/manifests.ts';
import { command, onTerminal, start, until } from '../support/processes.ts';
import { program } from '../support/programs.ts';
import { simulate } from '../support/world.ts';

const hostile = '<img src=x onerror=alert(1)>\x1b[2J\x9b\u202e$(touch owned)';
const folder = folders([
  ...pki(),
  intermediate('mid', { duration: '365d' }),
  caIssuer('services', 'mid'),
  certificate('api', { issuerRef: { name: 'services' } }),
  certificate('a-database-with-a-very-long-name-that-does-not-fit', { issuerRef: { name: 'services' } }),
  certificate('mail', { issuerRef: { name: hostile } }),
]);
beforeAll(() => folder.once());

/** Copies of one real leaf, three of them not Ready. */
async function thousands() {
  const world = await simulate([...pki(), certificate('good'), certificate('bad', { ipAddresses: ['x'] })]);
  const like = (name, index) => ({
    ...world.get('Certificate', name),
    metadata: { namespace: 'default', name: `leaf-${index}`, generation: 1 },
  });
  const leaves = Array.from({ length: 1999 }, (_, index) => like(index % 700 === 5 ? 'bad' : 'good', index));
  const issuers = ['self', 'ca'].map((name) => world.get('Issuer', name));
  return forestOf({
    certificates: [...leaves, world.get('Certificate', 'root')],
    issuers,
    homes: {},
    qualified: false,
    now: world.now,
  });
}

describe('as text', () => {
  it('has the problems first, then the tree from root to leaf, and is plain when piped', async () => {
    const { code, stdout } = await folder.command('status');
    expect([code, stdout]).toEqual([
      1,
      expect.stringMatching(/^root +░+│░+ +in 3650d +in 2433d +Ready\n└─ mid .*\n {3}├─ .*\n {3}└─ /m),
    ]);
    expect(stdout.indexOf('mail: InvalidSpec')).toBeLessThan(stdout.indexOf('NAME'));
    expect(stdout).toContain('a-database-with-a-very-long-name-that-does-not-fit');
    expect(stdout.replaceAll('\n', '')).not.toMatch(/[\p{Cc}\p{Bidi_Control}]/u);
  });

  it.each([
    [{}, true],
    [{ NO_COLOR: '1' }, false],
  ])('fits a terminal of 80 columns, with %j', async (env, coloured) => {
    const shown = onTerminal(['status', '--out', folder.out], env);
    await shown.exited;
    expect([shown.output.includes('\x1b[32m'), shown.output.includes('\x1b[2J')]).toEqual([coloured, false]);
    expect(
      stripVTControlCharacters(shown.output)
        .split('\r\n')
        .filter((line) => line.length > 80),
    ).toEqual([]);
  });

  it('lines the bars up under their heading when every name is short', async () => {
    const short = folders([...pki(), certificate('a'), certificate('web')]);
    await short.once();
    const lines = (await short.command('status')).stdout.split('\n').slice(0, 4);
    expect(lines.map((line) => line.search(/LIFETIME|[█░]/))).toEqual([8, 8, 8, 8]);
  });

  it('folds 2,000 into a screenful, and hides no problem', async () => {
    const forest = await thousands();
    const lines = statusText(forest, false);
    expect(lines.length).toBeLessThan(24);
    expect(lines[0]).toMatch(/^leaf-\d+, leaf-\d+, leaf-\d+: InvalidSpec$/);
    expect(lines.join('\n')).toMatch(/└─ … 1,991 more, all Ready\n\n2,000 Certificates, 3 not Ready\./);
    expect(statusText(forest, true).length).toBeGreaterThan(2000);
  });

  it('follows changes with --watch, and passes only names to --on-change', async () => {
    const own = folders([...pki(), certificate('api', { commonName: '$(touch owned)' })]);
    const operator = own.start('--on-change', `cd ${own.base} && echo $PERENNIAL_CHANGED > changed`);
    await until(() => existsSync(join(own.base, 'changed')));
    const watchers = [
      start(process.execPath, [command, 'status', '--out', own.out, '--watch']),
      onTerminal(['status', '--out', own.out, '-w']),
    ];
    onTestFinished(() => Promise.all([operator, ...watchers].map((child) => child.stop())));
    await until(() => watchers.every(({ output }) => output.includes('2 Certificates, all Ready.')));
    await own.command('rotate', 'root');
    await until(() => watchers.every(({ output }) => output.includes('1 rotating')));
    expect([watchers[0].output.includes('\x1b'), existsSync(join(own.base, 'owned'))]).toEqual([false, false]);
  });
});

describe('in a browser', () => {
  let browser;
  beforeAll(
    async () =>
      (browser = await chromium.launch({
        executablePath: program('chromium'),
        args: ['--disable-gpu', '--disable-quic', '--host-resolver-rules=MAP * ~NOTFOUND'],
      })),
  );
  afterAll(() => browser?.close());

  async function open(html, options) {
    const page = await browser.newPage(options);
    const requests = [];
    page.on('request', (request) => requests.push(request.url()));
    await page.setContent(html);
    expect(requests).toEqual([]);
    expect(await page.evaluate('document.documentElement.scrollWidth <= innerWidth')).toBe(true);
    return page;
  }

  it('shows the tree and the timeline, in light and dark and on a phone, and keeps names as text', async () => {
    const { stdout: html } = await folder.command('status', '-o', 'html');
    const backgrounds = new Set();
    for (const options of [{ colorScheme: 'light' }, { colorScheme: 'dark', viewport: { width: 360, height: 800 } }]) {
      const page = await open(html, options);
      backgrounds.add(await page.evaluate('getComputedStyle(document.body).backgroundColor'));
      expect([await page.locator('img, script').count(), await page.locator('.notice').last().textContent()]).toEqual([
        0,
        expect.stringContaining('<img src=x'),
      ]);
      expect(await page.locator('li li li > .row > span:first-child').allTextContents()).toContain('api');
      expect(await page.locator('li > .row .state').allTextContents()).toEqual([
        '',
        'not Ready',
        'Ready',
        'Ready',
        'Ready',
        'Ready',
      ]);
      const ends = await Promise.all(
        ['api', 'mid', 'root'].map((name) => page.locator(`.row:has(> span:text-is("${name}")) .line b`).boundingBox()),
      );
      expect(ends[0].width < ends[1].width && ends[1].width < ends[2].width).toBe(true);
    }
    expect(backgrounds.size).toBe(2);
  });

  it('folds 2,000, and unfolds them on a click', async () => {
    const page = await open(pageOf(await thousands(), []));
    expect([await page.locator('li > .row:visible').count(), await page.locator('.row.fault:visible').count()]).toEqual(
      [13, 3],
    );
    await page.getByText('1,987 more, all Ready').click();
    expect(await page.locator('li > .row:visible').count()).toBe(2000);
  });
});
