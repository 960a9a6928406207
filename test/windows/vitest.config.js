import { defineConfig } from 'vitest/config';
import full from '../../vitest.config.js';

/** `npm run test:windows` and `npm run test:wine`: the tests that pass on Node for Windows, as far as Wine can tell. */
export default defineConfig({
  test: {
    ...full.test,
    maxWorkers: 2,
    // Starting a process is slow there.
    testTimeout: 240_000,
    expect: { poll: { timeout: 60_000, interval: 100 } },
    include: [
      'test/{windows,policy,config,protocol,system}/**/*.test.ts',
      'test/connectors/vault/vault.test.ts',
      'test/gateway/app/serve.test.ts',
      'test/gateway/cli/{backup,configure,import,install,uninstall}*.test.ts',
      'test/gateway/link/*.test.ts',
      'test/store/store.test.ts',
    ],
    // It counts on a command ending within two seconds.
    exclude: ['test/config/reload.test.ts'],
  },
});
