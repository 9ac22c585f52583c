import { defineConfig } from 'vitest/config';

/** These mostly wait for real servers to fail and come back. "npm run test:long" runs them. */
const long = [
  'test/production/{faults,folder-faults,accidents}.test.ts',
  'test/integration/{acme-folder,declared-secrets}.test.ts',
  'test/library/install.test.ts',
  '{src,test}/**/*.long.test.ts',
];
/** An emulated machine needs every core, so this runs after the others, by itself. */
const alone = ['test/node/node.long.test.ts'];

const eachTest = {
  // Most of an integration test's time is spent waiting for a certificate to come due.
  maxWorkers: 3,
  testTimeout: 120_000,
  hookTimeout: 180_000,
  setupFiles: 'test/support/clean-up.ts',
};
const projects = [
  { test: { ...eachTest, name: 'long', include: long, exclude: alone } },
  { test: { ...eachTest, name: 'node', include: alone, sequence: { groupOrder: 1 } } },
];

export default defineConfig(({ mode }) => ({
  test: {
    ...eachTest,
    globalSetup: 'test/support/install.ts',
    ...(mode === 'long' ? { projects } : { include: ['src/**/*.test.ts', 'test/**/*.test.ts'], exclude: long }),
  },
}));
