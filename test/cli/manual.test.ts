/** The docs and the examples say what the product does. */
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, it } from 'vitest';
import { parse, parseAllDocuments } from 'yaml';
import packageJson from '../../package.json' with { type: 'json' };
import { generated } from '../../scripts/generated.ts';
import { asKubectlWould, createProgram } from '../../src/cli/program.ts';
import { validate } from '../../src/features/validate.ts';
import { rendered } from '../support/chart.ts';
import { issuer, kindOf } from '../support/manifests.ts';
import { perennial } from '../support/processes.ts';
import { repository } from '../support/programs.ts';

const read = (path) => readFileSync(join(repository, path), 'utf8');
const under = (folder, ending) =>
  readdirSync(join(repository, folder), { recursive: true }).flatMap((file) =>
    file.endsWith(ending) ? [join(folder, file)] : [],
  );
const pages = ['README.md', 'CONTRIBUTING.md', ...under('docs', '.md')];
const blocks = (page, language) =>
  [...read(page).matchAll(new RegExp(`\`\`\`${language}\\n([^]*?)\`\`\``, 'g'))].map(([, text]) => text);

it('has no generated file that is stale: run "npm run generate"', async () => {
  expect(
    Object.entries(await generated()).flatMap(([path, content]) => (read(path) === content ? [] : [path])),
  ).toEqual([]);
  expect(parse(read('charts/perennial/Chart.yaml'))).toMatchObject({
    version: packageJson.version,
    appVersion: packageJson.version,
  });
});

it.each(under('examples', '.yaml'))('%s passes check', async (file) => {
  const { code, stdout } = await perennial('check', '--allow-missing', join(repository, file));
  expect([
    code,
    stdout.split('\n').filter((line) => /warning:/.test(line) && !/is not among|is not declared/.test(line)),
  ]).toEqual([0, []]);
});

it.each(pages)('%s has links that lead somewhere', (page) => {
  const broken = [...read(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]+))?\)/g)].filter(([, path, anchor]) => {
    const target = path ? join(dirname(page), path) : page;
    const anchors = () =>
      [...read(target).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
        title
          .toLowerCase()
          .replace(/[^\w -]/g, '')
          .replaceAll(' ', '-'),
      );
    return !existsSync(join(repository, target)) || (anchor && !anchors().includes(anchor));
  });
  expect(broken.map(([link]) => link)).toEqual([]);
});

/** A page may show only the solvers of an ACME issuer, or only Vault's login. */
function completed(part) {
  const server = 'https://ca.test';
  if (Array.isArray(part))
    return issuer('part', { acme: { server, privateKeySecretRef: { name: 'a' }, solvers: part } });
  return part.auth ? issuer('part', { vault: { server, path: 'pki/sign/web', ...part } }) : part;
}

it('has only manifests that are valid', () => {
  const objects = pages
    .flatMap((page) => blocks(page, 'yaml'))
    .flatMap((text) => parseAllDocuments(text).map((document) => completed(document.toJS())));
  expect(objects.length).toBeGreaterThan(3);
  for (const object of objects) expect([object, validate(kindOf(object), object)]).toEqual([object, []]);
});

it('has only commands that parse, and values that the chart takes', async () => {
  const lines = pages.flatMap((page) => blocks(page, 'sh')).flatMap((text) => text.split('\n'));
  const commands = lines.flatMap((line) => /(?:^|\| )perennial ([^|#>]*)/.exec(line)?.slice(1) ?? []);
  expect(commands.length).toBeGreaterThan(15);
  for (const line of commands) {
    const program = await createProgram();
    let ran;
    for (const one of program.commands) one.action(() => (ran = true));
    program.parse(asKubectlWould(line.match(/"[^"]*"|\S+/g)), { from: 'user' });
    expect([line, ran]).toEqual([line, true]);
  }
  for (const [, path, value] of lines.join('\n').matchAll(/--set ([\w.]+)=(\S+)/g))
    await rendered(path.split('.').reduceRight((inner, field) => ({ [field]: inner }), parse(value)));
});

it('has every folder of the source in the architecture', () => {
  for (const name of readdirSync(join(repository, 'src')))
    expect(read('docs/architecture.md')).toMatch(new RegExp(`\`${name}/?\``));
});
