// Bundles the source into dist/, and writes the JSON Schemas that are made from it.
import { chmodSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { describeBundledPackages } from './bundled-packages.js';
import { warmUp } from './warm-up.js';

process.chdir(fileURLToPath(new URL('..', import.meta.url)));
const { build } = await import('esbuild').catch(() => {
  console.error('The build tools are not installed. Run `npm ci --include=dev`.');
  process.exit(1);
});
const { bin, dependencies } = JSON.parse(readFileSync('package.json', 'utf8'));

// These dependencies are copied into the bundle, because loading their hundreds of files one by one is slow. The rest
// are loaded from node_modules. package.json pins these exactly, so that an audit sees the versions that really run.
//
// It also pins the @octokit packages that we use only indirectly. From 10.0.15, @octokit/request needs a content-type
// that requires Node 22, and `overrides` would not apply to a user's install. Unpin those when Node 20 is dropped.
const INLINED = [
  '@modelcontextprotocol/node',
  '@octokit/',
  '@opentelemetry/',
  'commander',
  'cross-spawn',
  'dotenv',
  'fastest-levenshtein',
  'jsonc-parser',
  'kysely',
  'pino',
  'prom-client',
  'semver',
  'stemmer',
  'zod',
];
const isInlined = (name) => INLINED.some((entry) => (entry.endsWith('/') ? name.startsWith(entry) : name === entry));

rmSync('dist', { recursive: true, force: true });
const options = {
  entryNames: '[name]',
  outdir: 'dist',
  bundle: true,
  platform: 'node',
  target: 'node20.19',
  mainFields: ['module', 'main'],
  external: Object.keys(dependencies).filter((name) => !isInlined(name)),
  // system/stack-trace.ts reads the main bundle's map. A trace needs only positions, so the source text is left out.
  sourcemap: true,
  sourcesContent: false,
  metafile: true,
};
// gateway/cli/bundle.ts runs this bundle as a script, which can use `require` but not `import`.
const main = await build({
  ...options,
  entryPoints: ['gateway/cli/programs.ts'],
  format: 'cjs',
  outExtension: { '.js': '.cjs' },
  supported: { 'dynamic-import': false },
  define: { 'import.meta.url': 'bundleUrl', 'import.meta.dirname': 'bundleFolder' },
  banner: { js: "(function (require, module, bundleUrl, bundleFolder) { 'use strict';" },
  footer: { js: '})' },
  // Minify whitespace, because V8 keeps the source in memory. Keep names, for stack traces.
  minifyWhitespace: true,
  legalComments: 'none',
  lineLimit: 200,
});
// Node starts CommonJS sooner than a module, and with less memory. Editors' files name dist/gateway.js, so the folder
// declares its type, and the file keeps its name.
const commonJs = {
  ...options,
  format: 'cjs',
  supported: { 'dynamic-import': false },
  define: { 'import.meta.url': '__filename', 'import.meta.dirname': '__dirname' },
};
writeFileSync('dist/package.json', '{ "type": "commonjs" }\n');
await build({
  ...commonJs,
  entryPoints: ['gateway/cli/gateway.ts', 'gateway/cli/colony/colony.ts', 'gateway/cli/bundle.ts'],
});
const entries = await build({
  ...options,
  entryPoints: ['gateway/cli/json-schemas.ts', 'policy/handler-worker.ts'],
  format: 'esm',
  outExtension: { '.js': '.mjs' },
  banner: { js: "const require = process.getBuiltinModule('node:module').createRequire(import.meta.url);" },
});
// The link, and the programs that run inside each sandbox.
await build({
  ...commonJs,
  entryPoints: ['gateway/cli/link-program.ts', 'system/sandbox/enter.ts', 'system/sandbox/fetch-through-proxy.ts'],
  outExtension: { '.js': '.cjs' },
  minifyWhitespace: true,
  lineLimit: 200,
});
warmUp();
for (const file of Object.values(bin)) chmodSync(file, 0o755);

const { buildConsole } = await import('./build-console.js');
const bundledFiles = [main, entries]
  .flatMap(({ metafile }) => Object.values(metafile.outputs))
  .flatMap(({ inputs }) => Object.keys(inputs).filter((file) => inputs[file].bytesInOutput > 0));
describeBundledPackages([...bundledFiles, ...(await buildConsole())]);

const { jsonSchemas } = await import('../dist/json-schemas.mjs');
mkdirSync('schemas', { recursive: true });
for (const [name, text] of Object.entries(jsonSchemas())) writeFileSync(join('schemas', name), text);
