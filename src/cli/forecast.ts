import { InvalidArgumentError, Option, type Command } from 'commander';
import { kinds } from '../api/kinds.ts';
import { day, iso, parseDuration, roughly } from '../api/time.ts';
import { counted } from '../api/words.ts';
import { secretKeyOf, type Certificate } from '../core/references.ts';
import { readRecord } from '../core/secret/record.ts';
import type { Forecast, ForecastEvent, Premises } from '../reports/forecast.ts';
import { applyPatch } from '../runtime/merge-patch.ts';
import { keyOf, type Resource } from '../runtime/store.ts';
import { withExamples } from './examples.ts';
import { readPaths } from './manifests.ts';
import { homesOf, openTarget, withHome } from './target.ts';
import { print, progress, tell, width, wrap } from './terminal.ts';

interface ForecastOptions {
  dir: string;
  out?: string;
  for: number;
  output?: 'json';
}

const year = 365.25 * day;

function parseSpan(text: string): number {
  const length = /^\d+(\.\d+)?y$/.test(text) ? parseFloat(text) * year : parseDuration(text);
  if (!length || length > 100 * year) throw new InvalidArgumentError('Write up to 100 years, as in "10y" or "90d".');
  return Math.round(length);
}

/** Keystores cost more than all the rest, and have no say in when anything happens. */
const withoutKeystores = (object: Resource): Resource =>
  JSON.parse(
    JSON.stringify(object, (field, value: unknown) => (field === 'keystores' ? undefined : value)),
  ) as Resource;

/**
 * The Secrets that an operator has written there. What a server issued is left out, since no stand-in signed it. What was
 * imported stays, since its dates are what a ceremony is planned by.
 */
async function secretsIn(out: string): Promise<{ written: Premises['objects']; assumptions: string[] }> {
  const target = await openTarget({ out });
  const { asIfStoodIn, assumedAbove } = await import('../reports/imported.ts');
  const certificates: Certificate[] = await target.list(kinds.Certificate, undefined);
  const offline = certificates.filter(({ status }) => status?.offline?.chain);
  const imported = new Set(offline.map(secretKeyOf));
  const names = await target.list(kinds.Secret, undefined);
  const secrets = await Promise.all(names.map(({ metadata }) => target.get(kinds.Secret, metadata)));
  const written = secrets.flatMap((secret) => {
    const record = readRecord(secret);
    if (!secret || !record) return [];
    const kept = imported.has(keyOf(secret.metadata)) ? asIfStoodIn(secret, record) : !record.received && secret;
    if (!kept) return [];
    return [{ kind: kinds.Secret, object: applyPatch(kept, { metadata: { ownerReferences: null } }) as Resource }];
  });
  return { written, assumptions: offline.flatMap(assumedAbove) };
}

function describe({ from, until, complete, problems, events, assumptions }: Forecast): string[] {
  const section = (heading: string, lines: string[]): string[] => (lines.length > 0 ? [heading, ...lines, ''] : []);
  const moment = (time: string): string => time.replace('T', ' ').slice(0, 16);
  const steps = {
    stage: 'Stage    trusts the next root',
    promote: 'Promote  signs with it',
    retire: 'Retire   drops an old root',
  };
  const rotations = events.flatMap(({ time, name, type }) =>
    type === 'issue' || type === 'renewal'
      ? []
      : [`  ${moment(time)}  ${steps[type].slice(0, 9)}${name} ${steps[type].slice(9)}`],
  );
  const renewals = new Map<string, ForecastEvent[]>();
  for (const event of events)
    if (event.type === 'renewal' && !renewals.get(event.name)?.push(event)) renewals.set(event.name, [event]);
  const dates = [...renewals]
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .flatMap(([name, own]) => {
      const every = (Date.parse(own.at(-1)?.time ?? '') - Date.parse(own[0]?.time ?? '')) / (own.length - 1);
      const times = own.map(({ time }) => (every < 2 * day ? time : time.slice(0, 10)));
      return [
        `  ${name}: ${counted(own.length, 'renewal')}${every ? `, ${roughly(every)} apart on average` : ''}`,
        ...wrap(times.join(' '), '    ', Math.min(width(), 80)),
      ];
    });
  const promoted = events.filter(({ type }) => type === 'promote').length;
  const sum = `${counted(events.filter(({ type }) => type === 'renewal').length, 'renewal')} and ${counted(promoted, 'rotation')} from ${from.slice(0, 10)} to ${until.slice(0, 10)}.`;
  const outlook = problems.length > 0 ? `${counted(problems.length, 'problem')}.` : 'Nothing expires or is cut short.';
  return [
    ...section('Renewals', dates),
    ...section('Rotations', rotations),
    ...section(
      'Assumed',
      assumptions.flatMap((assumption) => wrap(assumption, '  - ')),
    ),
    ...section(
      'Problems',
      problems.flatMap(({ time, kind, name, type, message }) => [
        `  ${moment(time)}  ${kind} ${name} ${{ expires: 'expires', 'cut-short': 'is cut short', 'not-ready': 'is not Ready' }[type]}`,
        ...wrap(message, '    '),
      ]),
    ),
    ...wrap(
      `${sum} ${outlook}${complete ? '' : ' It ends early, since there is too much to follow. Give the short-lived CAs more time, or ask for less.'}`,
    ),
  ];
}

async function run({ dir, out, for: span, output }: ForecastOptions, command: Command): Promise<void> {
  const { declared, errors } = readPaths([dir]);
  errors.forEach(tell);
  if (errors.length > 0) throw new Error('The manifests are not valid, so there is no forecast.');
  if (!declared.some(({ kind }) => kind.kind.startsWith('Certificate')))
    throw new Error(`${dir} declares no certificate.`);
  const { written = [], assumptions = [] } = out === undefined ? {} : await secretsIn(out);
  const taken = new Set(written.map(({ object }) => keyOf(object.metadata)));
  const objects = declared
    .filter(({ kind, object }) => kind !== kinds.Secret || !taken.has(keyOf(object.metadata)))
    .map(({ kind, object }) => ({ kind, object: kind === kinds.Secret ? object : withoutKeystores(object) }));
  const from = Date.now();
  const onProgress = (time: number): void =>
    progress(`Forecasting ${iso(time).slice(0, 10)}, ${Math.floor((100 * (time - from)) / span)}%`);
  const { forecast } = await import('../reports/forecast.ts');
  const result = await forecast({
    objects: [...written, ...objects],
    homes: homesOf(command),
    from,
    until: from + span,
    onProgress,
  }).finally(progress);
  result.assumptions.unshift(
    `The operator runs all the time, and starts now from ${out === undefined ? 'the manifests alone. To start from the Secrets that exist, add --out' : `the Secrets in ${out}, but for those that a server issued`}.`,
  );
  result.assumptions.push(...assumptions);
  if (output === 'json') process.stdout.write(`${JSON.stringify(result, null, 2)}\n`);
  else print(describe(result));
  if (result.problems.length > 0 || !result.complete) process.exitCode = 1;
}

export function addForecast(program: Command): void {
  const command = withHome(
    program
      .command('forecast')
      .description('show the renewals and rotations to come, and exit with 1 if something will expire or be cut short'),
  )
    .requiredOption('--dir <folder>', 'the manifests')
    .addOption(new Option('--for <duration>', 'how far to look').argParser(parseSpan).default(10 * year, '10y'))
    .option('--out <folder>', 'start from the Secrets in this output folder, which is only read')
    .addOption(new Option('-o, --output <format>', 'every event, for a program').choices(['json']))
    .action(run);
  withExamples(
    command,
    'perennial forecast --dir manifests --for 10y',
    'perennial forecast --dir manifests --out certs -o json',
  );
}
