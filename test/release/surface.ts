/** The public surface of this checkout, as facts. They come from the built package, the chart and the reference. */
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse, parseAllDocuments } from 'yaml';
import { freePort } from '../support/ports.ts';
import { command, perennial, start, until } from '../support/processes.ts';
import { repository } from '../support/programs.ts';
import { request, serve } from '../support/servers/stub.ts';
import { fieldsOf, shapeOf } from './facts.ts';
import { libraryTypes } from './library-types.ts';
import { certificate, issuer, tree } from './manifests.ts';
import { clockFlags } from './operator.ts';
import { scenes } from './scenes.ts';
import { createWorld } from './worlds.ts';

const groups = ['perennial.dev', 'cert-manager.io'];
const read = (path) => readFileSync(join(repository, path), 'utf8');
const captures = (text, pattern) => [...text.matchAll(pattern)].map(([, capture]) => capture);

async function crds(...flags) {
  const documents = parseAllDocuments((await perennial('crds', ...flags)).stdout).map((one) => one.toJS());
  return documents.flatMap(({ metadata, spec: { names, scope, versions } }) => [
    ...[metadata.name, scope, names.shortNames ?? [], names.categories ?? []]
      .flat()
      .map((is) => `${names.kind} is ${is}`),
    ...versions.flatMap(({ name, served, schema, subresources = {}, additionalPrinterColumns = [] }) => [
      `${name}/${names.kind} served: ${served}`,
      ...Object.keys(subresources).map((part) => `${name}/${names.kind} has /${part}`),
      ...additionalPrinterColumns.map((column) => `${name}/${names.kind} prints ${column.name}`),
      ...fieldsOf(schema.openAPIV3Schema, `${name}/${names.kind}`),
    ]),
  ]);
}

/** The help names these in a sentence, and not as choices. */
const revocationReason = /\b(unspecified|[a-zA-Z]+(?:Compromise|Changed|OfOperation|Withdrawn)|superseded)\b/g;

/** An entry starts two columns in, and its description wraps further in. */
const entriesIn = (help) => help.replace(/\n {3,}/g, ' ').match(/^ {2}\S.*/gm);
const choicesIn = (entry) => captures(/choices: ((?:"[^"]*",? ?)+)/.exec(entry)?.[1] ?? '', /"([^"]*)"/g);

function flagsIn(help, name) {
  return entriesIn(help).flatMap((entry) => {
    const [, short, long, bracket] = /^ {2}(?:(-\w), )?(--[-\w]+)(?: ([<[]))?/.exec(entry) ?? [];
    if (!long) return [];
    const flag = `${name} ${long}`;
    const choices = long === '--reason' ? captures(entry, revocationReason) : choicesIn(entry);
    return [
      ...(bracket ? [`${flag} takes a value`] : []),
      ...(bracket === '<' ? [] : [`${flag} stands alone`]),
      ...(short ? [`${name} ${short} is ${long}`] : []),
      ...choices.map((choice) => `${flag} = ${choice}`),
      ...captures(entry, /default: (true|false|\d\w*|"[^"]*")[,)]/g).map((value) => `${flag} defaults to ${value}`),
    ];
  });
}

/** By position, since the name of a placeholder is wording. */
function argumentsIn(help, name) {
  const usage = /^Usage: .*/.exec(help)[0].replace('[options]', '');
  const described = entriesIn(help).filter((entry) => !entry.startsWith('  -'));
  return [
    ...(usage.match(/[<[].*?[>\]]/g) ?? []).flatMap((placeholder, index) => [
      `${name} takes argument ${index}`,
      ...(placeholder.startsWith('<') ? [`${name} requires argument ${index}`] : []),
      ...(placeholder.includes('...') ? [`${name} repeats argument ${index}`] : []),
    ]),
    ...described.flatMap(choicesIn).map((choice) => `${name} takes ${choice}`),
  ];
}

async function commands() {
  const { stdout: overview } = await perennial('--help');
  const facts = flagsIn(overview, 'perennial');
  for (const name of captures(overview, /^ {2}([a-z][-\w]*) {2}/gm).filter((one) => one !== 'help')) {
    const { stdout: help } = await perennial(name, '--help');
    facts.push(name, ...argumentsIn(help, name), ...flagsIn(help, name));
  }
  return facts;
}

/** A stopped folder with a staged root, a Bundle, and more that is not yet applied. */
async function stagedFolder(group, ...more) {
  const variant = { group, place: 'folder' };
  const world = createWorld(variant);
  try {
    await scenes.staged.play(world, variant);
  } finally {
    await world.close();
  }
  await world.declare(more);
  return world;
}

async function jsonOutput() {
  const facts = [];
  for (const group of groups) {
    const world = await stagedFolder(group);
    const status = JSON.parse((await world.command('status', '-o', 'json')).stdout);
    const kinds = [status, ...status.items].map(({ apiVersion, kind }) => `status(${group}) has ${apiVersion} ${kind}`);
    facts.push(...kinds, ...shapeOf(status, `status(${group})`));
  }
  const world = await stagedFolder(
    'perennial.dev',
    issuer('outside', { custom: { name: 'outside' } }),
    certificate('assumed', { issuerRef: { name: 'outside' } }),
    certificate('orphan', { issuerRef: { name: 'absent' } }),
    certificate('expiring', { renewal: { policy: 'Disabled' } }),
    certificate('long', { duration: '3650d' }),
  );
  const flags = ['--dir', world.dir, '--for', '2y', '-o', 'json'];
  const forecast = JSON.parse((await world.command('forecast', ...flags)).stdout);
  const types = ['events', 'problems'].flatMap((list) =>
    forecast[list].map(({ type }) => `forecast.${list}[].type = ${type}`),
  );
  return [...facts, ...shapeOf(forecast, 'forecast'), ...types];
}

/** What a running operator serves and logs, once it has issued, warned and called a server. */
async function monitoring() {
  const server = await serve(() => ({ status: 503 }));
  const certificates = [
    { name: 'ca', isCA: true },
    { name: 'leaf', signedBy: 'ca', dnsNames: ['leaf.test'] },
  ];
  const world = await stagedFolder(
    'cert-manager.io',
    issuer('down', { cfssl: { url: server.url } }),
    tree('tree', { certificates }),
  );
  const address = `127.0.0.1:${await freePort()}`;
  const flags = [...world.runFlags(), '--out', world.out, '--metrics-address', address, '--log-format', 'json'];
  const operator = start(process.execPath, [...clockFlags(world.now), command, 'run', ...flags]);
  try {
    const issued = () => existsSync(join(world.out, 'default', 'tree-leaf', 'tls.crt'));
    await until(() => issued() && server.requests.length > 1);
    await until(async () => (await request(`http://${address}/readyz`)).status === 200);
    const facts = [];
    for (const path of ['/healthz', '/readyz'])
      facts.push(`${path}: ${(await request(`http://${address}${path}`)).status}`);
    const { body } = await request(`http://${address}/metrics`);
    facts.push(...captures(body, /^# TYPE ((?:perennial|certmanager)_.*)/gm));
    for (const [, name, labels] of body.matchAll(/^((?:perennial|certmanager)_\w+)\{(.*)\}/gm))
      facts.push(...captures(labels, /(\w+)="/g).map((label) => `${name}{${label}}`));
    return [...facts, ...shapeOf(JSON.parse(operator.output.split('\n')[0]), 'log')];
  } finally {
    await operator.stop();
    server.close();
  }
}

/** The names that the operator puts on objects, as it plays the scenes. */
async function writtenNames() {
  const facts = [];
  for (const group of groups) {
    for (const name of ['settled', 'staged', 'revoked', 'bundled', 'restarted', 'ingress', 'tree']) {
      if (scenes[name].groups?.includes(group) === false) continue;
      const world = createWorld({ group, place: 'cluster' });
      await scenes[name].play(world, { group });
      await world.declare(certificate('revocable', { deletionPolicy: 'Revoke' }));
      await world.close();
      facts.push(...Object.values(world.save()).flatMap(namesOn));
      facts.push(...world.api.events.map(({ type, reason }) => `event ${type} ${reason}`));
    }
  }
  return facts;
}

function namesOn({ apiVersion, kind, metadata, spec, data = {}, status }) {
  const { labels = {}, annotations = {}, finalizers = [] } = metadata;
  return [
    ...Object.keys(labels).map((name) => `label ${name}`),
    ...Object.keys(annotations).map((name) => `annotation ${name}`),
    ...Object.keys(spec?.template?.metadata?.annotations ?? {}).map((name) => `Pod annotation ${name}`),
    ...finalizers.map((name) => `finalizer ${name}`),
    ...Object.keys(data).map((key) => `key ${key}`),
    ...(status?.conditions ?? []).map(({ type, status, reason }) => `condition ${type} ${status} ${reason}`),
  ].map((name) => `${apiVersion} ${kind} has ${name}`);
}

/** The reference is made from the source, and another test fails if it is stale. */
const inReference = (heading) =>
  read('docs/reference.md')
    .split(/^## /m)
    .find((part) => part.startsWith(heading));

/** Those that are documented, and that the built code still has. */
function reasons() {
  const files = readdirSync(join(repository, 'dist')).filter((file) => file.endsWith('.js'));
  const code = files.map((file) => read(join('dist', file))).join('\n');
  return captures(inReference('Reasons'), /`([A-Z]\w+)`/g).filter((reason) => new RegExp(`\\b${reason}\\b`).test(code));
}

const defaultsOf = (value, path) =>
  value?.constructor === Object
    ? Object.entries(value).flatMap(([field, inner]) => defaultsOf(inner, `${path}.${field}`))
    : [`${path} defaults to ${JSON.stringify(value)}`];

const readers = {
  async package() {
    const { name, bin, exports } = JSON.parse(read('package.json'));
    const library = Object.entries(await import(join(repository, 'dist', 'index.js')));
    return [
      ...Object.keys(bin).map((program) => `bin ${program}`),
      ...Object.keys(exports).map((path) => `import ${join(name, path)}`),
      ...library.map(([exported, value]) => `export ${typeof value} ${exported}`),
    ];
  },
  'library types': libraryTypes,
  commands,
  'JSON output': jsonOutput,
  'CRDs of perennial.dev': () => crds(),
  'CRDs of cert-manager.io': () => crds('--cert-manager'),
  annotations: () => captures(inReference('Annotations'), /`(perennial\.dev\/[-\w]+)`/g),
  reasons,
  'names on objects': writtenNames,
  monitoring,
  'chart values': () => [
    ...fieldsOf(JSON.parse(read('charts/perennial/values.schema.json')), 'values'),
    ...defaultsOf(parse(read('charts/perennial/values.yaml')), 'values'),
  ],
};

export const parts = Object.keys(readers);
export const factsOf = async (part) => [...new Set(await readers[part]())].sort();
