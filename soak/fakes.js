// The tests' fakes of GitHub and of an OAuth issuer. They are TypeScript, so they are compiled first.
import { mkdirSync, rmSync } from 'node:fs';
import { pathToFileURL } from 'node:url';
import { build } from 'esbuild';
import { script } from './home.js';

const folder = script('../node_modules/.cache/soak');
const outfile = `${folder}/fakes-${process.pid}.mjs`;
mkdirSync(folder, { recursive: true });
await build({
  stdin: {
    contents: "export * from './github/fake.ts'; export * from './oauth/scripted-issuer.ts';",
    resolveDir: script('../test/support'),
  },
  outfile,
  bundle: true,
  packages: 'external',
  format: 'esm',
  platform: 'node',
});

export const { fakeGitHub, scriptedIssuer } = await import(pathToFileURL(outfile).href).finally(() => rmSync(outfile));
