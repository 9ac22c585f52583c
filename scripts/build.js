// Bundles the command into dist/. What only some commands need is split off, and loaded when they do.
import { chmodSync, rmSync } from 'node:fs';
import { build } from 'esbuild';

// KubeConfig imports the generated API classes for one method that we never call. They would cost 50 MiB.
const withoutGeneratedClient = {
  name: 'without-generated-client',
  setup(bundler) {
    bundler.onResolve({ filter: /^\.\/gen\/index\.js$/ }, ({ importer }) =>
      /client-node.dist.config\.js$/.test(importer) ? { path: 'generated', namespace: 'left-out' } : undefined,
    );
    bundler.onLoad({ filter: /^/, namespace: 'left-out' }, () => ({
      contents: 'export let createConfiguration, ServerConfiguration;',
    }));
  },
};

rmSync('dist', { recursive: true, force: true });
await build({
  entryPoints: { perennial: 'src/cli/main.ts' },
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
  plugins: [withoutGeneratedClient],
  logLevel: 'warning',
});
chmodSync('dist/perennial.js', 0o755);
