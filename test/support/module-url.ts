import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { buildSync } from 'esbuild';
import { ROOT } from './sandbox.ts';

/** A source module compiled so that another process can import it. */
export function moduleUrl(source) {
  const outfile = join(ROOT, 'node_modules/.cache/test-modules', `${source}.mjs`);
  buildSync({
    entryPoints: [join(ROOT, source)],
    outfile,
    bundle: true,
    packages: 'external',
    format: 'esm',
    platform: 'node',
  });
  return pathToFileURL(outfile).href;
}
