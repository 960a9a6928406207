// Lets `npm start` and `npm test` work in a fresh clone: installs what is missing, then builds.
import { execSync, spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

process.chdir(fileURLToPath(new URL('..', import.meta.url)));
const { dependencies, devDependencies } = JSON.parse(readFileSync('package.json', 'utf8'));
const isInstalled = Object.keys({ ...dependencies, ...devDependencies }).every((name) =>
  existsSync(`node_modules/${name}`),
);

const npm = (command, cwd) => execSync(`npm ${command}`, { cwd, stdio: ['ignore', process.stderr, 'inherit'] });

if (!isInstalled) npm('ci --include=dev --ignore-scripts');

// package.json's `allowScripts` leaves this script out, or npm 12 would run it needlessly in each install from git.
const sqliteLoads = spawnSync(process.execPath, ['-e', "require('better-sqlite3')(':memory:')"]).status === 0;
if (!sqliteLoads) npm('run install', 'node_modules/better-sqlite3');

if (!process.argv.includes('--no-build')) await import('./build.js');
