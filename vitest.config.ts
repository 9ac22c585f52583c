import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    // Most of an integration test's time is spent waiting for a certificate to come due.
    maxWorkers: 3,
    testTimeout: 120_000,
    hookTimeout: 180_000,
    globalSetup: 'test/support/install.ts',
    setupFiles: 'test/support/clean-up.ts',
    include: ['src/**/*.test.ts', 'test/**/*.test.ts'],
  },
});
