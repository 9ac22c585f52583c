/** The ESLint rule for the imports of src/: they point one way, and never in a circle. */
import { existsSync, readFileSync } from 'node:fs';
import { dirname, join, relative, resolve, sep } from 'node:path';
import ts from 'typescript';

/** Each may import only what comes before it. */
const layers = [
  ...['api', 'pki', 'runtime', 'core', 'compat', 'keys', 'issuers', 'providers', 'stores', 'cluster'],
  ...['issuance', 'features'],
  ...['operator.ts', 'hosting', 'reports', 'library', 'cli', 'index.ts'],
];

/** Those that may import less than that. */
const only = {
  pki: [],
  runtime: [],
  keys: ['pki'],
  stores: ['api', 'runtime'],
  'index.ts': ['issuers', 'providers', 'library'],
};

const pure = ['core', 'compat'];
/** All that they may take from Node and from the runtime. */
const harmless = /^(node:(crypto|util)|runtime\/(store|refs|reconcile|merge-patch|time)\.ts)$/;
/** What signs or draws at random. */
const impure = /^(sign|signCert|signCrl|signRequest|withSignature|generateKey\w*|random\w*|webcrypto)$/;

const src = resolve(import.meta.dirname, '../src');
const inSrc = (file) => relative(src, file).split(sep).join('/');

function importsOf(file) {
  if (!file.endsWith('.ts') || !existsSync(file)) return [];
  const names = ts.preProcessFile(readFileSync(file, 'utf8')).importedFiles.map(({ fileName }) => fileName);
  return names.filter((name) => name.startsWith('.')).map((name) => join(dirname(file), name));
}

const graph = new Map();

function wayTo(goal, file, seen = new Set()) {
  if (file === goal) return [file];
  if (seen.has(file)) return undefined;
  seen.add(file);
  if (!graph.has(file)) graph.set(file, importsOf(file));
  for (const next of graph.get(file)) {
    const way = wayTo(goal, next, seen);
    if (way) return [file, ...way];
  }
  return undefined;
}

function faultOf(file, written, names) {
  const target = written.startsWith('.') ? join(dirname(file), written) : undefined;
  const imported = target ? inSrc(target) : written;
  const [[from, feature], [to, other]] = [inSrc(file).split('/'), imported.split('/')];
  if (!layers.includes(from)) return `src/${from} is not a layer. Add it in scripts/lint-imports.js.`;
  if (pure.includes(from)) {
    if (/^(node:|runtime\/)/.test(imported) && !harmless.test(imported)) return `${from} does no I/O.`;
    if (names.some((name) => impure.test(name))) return `${from} signs nothing, and draws nothing at random.`;
  }
  if (!target?.endsWith('.ts')) return undefined;
  const allowed = only[from] ?? layers.slice(0, layers.indexOf(from));
  if (to !== from && !allowed.includes(to)) return `${from} may not import ${to}.`;
  const inFeature = from === 'features' && !feature.endsWith('.ts');
  if (inFeature && to === from && other !== feature && other !== 'feature.ts') return 'No feature imports another.';
  const way = wayTo(file, target);
  return way && `An import circle: ${[file, ...way].map(inSrc).join(' -> ')}.`;
}

export default {
  create(context) {
    const check = (node) => {
      if (typeof node.source?.value !== 'string') return;
      const names = (node.specifiers ?? []).map(({ imported }) => imported?.name ?? '');
      const message = faultOf(context.filename, node.source.value, names);
      if (message) context.report({ node, message });
    };
    return { 'ImportDeclaration, ImportExpression, ExportNamedDeclaration, ExportAllDeclaration': check };
  },
};
