// Bundles the command and the library into dist/. What only some commands need is split off, and loaded when they do.
import { chmodSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { build } from 'esbuild';
import { npmComponent, sbom } from './sbom.js';
import { sharedShapes } from './shared-shapes.js';

// KubeConfig imports the generated API classes and node-fetch for two methods that we never call. They would cost 50 MiB.
// Nor does it get to see a proxy, so the libraries for those are left out too, until a call of ours needs one.
const withoutGeneratedClient = {
  name: 'without-generated-client',
  setup(bundler) {
    bundler.onResolve({ filter: /^(\.\/gen\/index\.js|node-fetch|hpagent|socks-proxy-agent)$/ }, ({ importer }) =>
      /client-node.dist.config\.js$/.test(importer) ? { path: 'generated', namespace: 'left-out' } : undefined,
    );
    bundler.onLoad({ filter: /^/, namespace: 'left-out' }, () => ({
      contents:
        'export let createConfiguration, ServerConfiguration, Headers, HttpProxyAgent, HttpsProxyAgent, SocksProxyAgent;',
    }));
  },
};

// Importing node:http reads all of its exports, and on Node 24 its WebSocket then loads undici. Requiring it does not.
const withoutWebSocket = {
  name: 'without-websocket',
  setup(bundler) {
    bundler.onResolve({ filter: /^(node:)?http$/ }, ({ kind }) =>
      kind === 'import-statement' ? { path: 'http', namespace: 'required' } : undefined,
    );
    bundler.onLoad({ filter: /^/, namespace: 'required' }, () => ({
      contents: "module.exports = require('node:http');",
    }));
  },
};

// The types are made apart from this.
mkdirSync('dist', { recursive: true });
for (const name of readdirSync('dist')) if (name !== 'types') rmSync(`dist/${name}`, { recursive: true });
const { metafile } = await build({
  metafile: true,
  entryPoints: { perennial: 'src/cli/main.ts', index: 'src/index.ts' },
  outdir: 'dist',
  bundle: true,
  splitting: true,
  format: 'esm',
  platform: 'node',
  target: 'node20.19',
  // The CommonJS packages in the bundle require Node's own modules.
  banner: {
    js: "import { createRequire as requireFrom } from 'node:module'; const require = requireFrom(import.meta.url);",
  },
  plugins: [withoutGeneratedClient, withoutWebSocket, sharedShapes],
  logLevel: 'warning',
});
// Node keeps the text of each file that it loads, and one dash in a package's comment makes that two bytes a character.
const escaped = (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
for (const file of Object.keys(metafile.outputs))
  writeFileSync(file, readFileSync(file, 'utf8').replace(/[\u0100-\uffff]/g, escaped));
chmodSync('dist/perennial.js', 0o755);

// The bundle holds other people's code, whose licences have to go with it.
const inputs = Object.values(metafile.outputs).flatMap((output) => Object.keys(output.inputs));
const folders = new Set(inputs.flatMap((input) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(input) ?? []));
const manifestOf = (folder) => JSON.parse(readFileSync(`${folder}/package.json`, 'utf8'));
const licences = new Map();
for (const folder of [...folders].sort()) {
  const { name, license } = manifestOf(folder);
  const files = readdirSync(folder).filter((file) => /^(licen[cs]e|notice)/i.test(file));
  const text = files.map((file) => readFileSync(`${folder}/${file}`, 'utf8')).join('\n') || license;
  licences.set(text, [...(licences.get(text) ?? []), name]);
}
writeFileSync(
  'dist/THIRD-PARTY.txt',
  [...licences].map(([text, names]) => `== ${names.join(', ')}\n\n${text}\n`).join('\n'),
);
const bundled = [...folders].sort().map((folder) => npmComponent(manifestOf(folder)));
writeFileSync('dist/sbom.cdx.json', sbom(npmComponent(manifestOf('.'), 'application'), bundled));
