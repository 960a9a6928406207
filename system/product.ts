import { createRequire } from 'node:module';

const { name, version } = createRequire(import.meta.url)('colony-gateway/package.json') as {
  name: string;
  version: string;
};

export const PRODUCT = { name, version };
