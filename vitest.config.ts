import { defineConfig } from 'vitest/config';

/** These mostly wait for real servers to fail and come back. "npm run test:long" runs them. */
const long = [
  'test/production/{faults,folder-faults,accidents}.test.ts',
  'test/integration/{acme-folder,declared-secrets}.test.ts',
  'test/library/install.test.ts',
  '{src,test}/**/*.long.test.ts',
];

export default defineConfig(({ mode }) => ({
  test: {
    // Most of an integration test's time is spent waiting for a certificate to come due.
    maxWorkers: 3,
    testTimeout: 120_000,
    hookTimeout: 180_000,
    globalSetup: 'test/support/install.ts',
    setupFiles: 'test/support/clean-up.ts',
    include: mode === 'long' ? long : ['src/**/*.test.ts', 'test/**/*.test.ts'],
    exclude: mode === 'long' ? [] : long,
  },
}));
