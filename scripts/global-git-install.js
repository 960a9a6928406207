// To build a git dependency, npm runs `npm install` in a temporary clone. Under `npm install --global` that inner
// command is global too: it fetches no build tools, and links the global package to a clone that is about to go.
import { execSync } from 'node:child_process';
import { existsSync, lstatSync, mkdirSync, realpathSync, rmSync } from 'node:fs';
import { join } from 'node:path';

if (!existsSync('node_modules/esbuild')) {
  execSync('npm ci --global=false --prefix . --include=dev --ignore-scripts', {
    stdio: ['ignore', process.stderr, 'inherit'],
  });
}

const prefix = process.env.npm_config_global_prefix ?? process.env.npm_config_prefix ?? '';
const installed = join(prefix, process.platform === 'win32' ? '' : 'lib', 'node_modules', process.env.npm_package_name);
const isLinkToUs =
  lstatSync(installed, { throwIfNoEntry: false })?.isSymbolicLink() && realpathSync(installed) === realpathSync('.');
const isPacking = process.env._PACOTE_NO_PREPARE_ === undefined && /[\\/]git-clone[^\\/]*$/.test(process.cwd());

// The outer command is now packing the clone, and will unpack it into this folder.
if (isLinkToUs && isPacking) {
  rmSync(installed);
  mkdirSync(installed);
}
