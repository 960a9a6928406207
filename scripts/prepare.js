// npm's `prepare` script. It builds after an install in a clone, and before npm packs a clone or a git URL.
//
// For `npm install --global git+URL`, npm runs `npm install` in a temporary clone to get the build tools. npm 10 and 11
// pass --global on to that command. So it gets no tools, and instead installs the unbuilt package where the real one
// is about to go. This script runs once inside that first install, and again when npm packs the clone.
import { execSync } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

process.chdir(fileURLToPath(new URL('..', import.meta.url)));
const readManifest = (folder) => JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));
const SQLITE = 'node_modules/better-sqlite3';
const ADDON = 'build/Release/better_sqlite3.node';

const isGlobal = process.env.npm_config_global === 'true' || process.env.npm_config_location === 'global';
const isInFirstInstall = isGlobal && Boolean(process.env._PACOTE_NO_PREPARE_);

/** Runs npm in this folder, without the settings of the npm command that runs this script. */
function npmHere(command) {
  const outer = /^npm_config_(?:global|location|prefix|install_links|allow_scripts|dry_run|omit)$/i;
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !outer.test(name)));
  execSync(`npm ${command} --include=dev --ignore-scripts`, { env, stdio: ['ignore', process.stderr, 'inherit'] });
}

/**
 * On Node 20 the first install may have compiled SQLite, and npm is about to do that again in the same folder.
 * SQLite's installer looks for an archive in `prebuilds/` first, so this puts the compiled addon there.
 */
async function reuseCompiledSqlite() {
  const folder = join(execSync('npm root --global', { encoding: 'utf8' }).trim(), readManifest('.').name, SQLITE);
  if (!existsSync(join(folder, ADDON))) return;
  const require = createRequire(join(folder, 'package.json'));
  const libc = require('detect-libc').isNonGlibcLinuxSync() ? require('detect-libc').familySync() : '';
  const { version } = readManifest(folder);
  const name = `better-sqlite3-v${version}-node-v${process.versions.modules}-${process.platform}${libc}-${process.arch}`;
  mkdirSync(join(folder, 'prebuilds'), { recursive: true });
  await (
    await import('tar')
  ).create({ cwd: folder, file: join(folder, 'prebuilds', `${name}.tar.gz`), gzip: true }, [ADDON]);
  if (version === readManifest(SQLITE).version) cpSync(join(folder, ADDON), join(SQLITE, ADDON));
}

if (isInFirstInstall && process.env.npm_config_install_links !== 'true') {
  // The first install would be a link to the temporary clone, and npm would unpack the real package through that link.
  console.error('This version of npm needs one more option. Run the same command again with --install-links.');
  process.exit(1);
}
if (!isInFirstInstall) {
  if (!existsSync('node_modules/esbuild')) npmHere('ci');
  // The build saves the bytecode of a start, for which the gateway needs a SQLite that loads. The lockfile has the
  // version for Node 20. An update gets the one that the user's install will get, which needs no compiler.
  if (isGlobal && !existsSync(join(SQLITE, ADDON))) {
    if (Number(process.versions.napi) >= 10) npmHere('update better-sqlite3 --no-save');
    else await reuseCompiledSqlite();
  }
  await import('./build.js');
}
