import { configDefaults, defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/**/*.test.ts'],
    // `npm run test:editors` and `npm run test:install` run these.
    exclude: [...configDefaults.exclude, 'test/editors/**', 'test/install/**'],
    // Most tests wait on other processes, so more workers than cores still helps.
    maxWorkers: 3,
    testTimeout: 60_000,
    hookTimeout: 60_000,
    expect: { poll: { timeout: 20_000, interval: 25 } },
  },
});
