// Compiles the source into dist/ and writes the JSON Schemas that are made from it.
import { execFileSync } from 'node:child_process';
import { chmodSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';

process.chdir(fileURLToPath(new URL('..', import.meta.url)));

function findCompiler() {
  try {
    return join(dirname(createRequire(import.meta.url).resolve('typescript/package.json')), 'bin', 'tsc');
  } catch {
    // npm passes --global on to the install that should fetch a git package's build tools, which then fetches none.
    console.error(
      process.env.npm_config_global === 'true'
        ? 'npm cannot build a package while it installs it globally. Run `npm pack` on the git URL (or `npm ci` and ' +
            '`npm pack` in a checkout), then `npm install --global` on the file that it writes.'
        : 'The TypeScript compiler is not installed. Run `npm ci --include=dev`.',
    );
    process.exit(1);
  }
}

const compiler = findCompiler();

rmSync('dist', { recursive: true, force: true });
try {
  execFileSync(process.execPath, [compiler], { stdio: ['ignore', process.stderr, 'inherit'] });
} catch {
  process.exit(1);
}
for (const bin of Object.values(JSON.parse(readFileSync('package.json', 'utf8')).bin)) chmodSync(bin, 0o755);

const { jsonSchemas } = await import('../dist/gateway/json-schemas.js');
mkdirSync('schemas', { recursive: true });
for (const [name, text] of Object.entries(jsonSchemas())) writeFileSync(join('schemas', name), text);
