// Builds released versions from this repository's history, with today's node_modules.
import { execFileSync, spawnSync } from 'node:child_process';
import { cpSync, mkdirSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { extract } from 'tar';
import { ROOT } from '../support/sandbox.ts';

/** The commit of each release. */
export const RELEASES = { '0.1.0': '6b67e247d852e6db242a59b48abf826c90149c28' };

/** A shallow clone does not have them. */
export function hasRelease(version) {
  return spawnSync('git', ['cat-file', '-e', RELEASES[version]], { cwd: ROOT }).status === 0;
}

export function buildRelease(version, folder) {
  const file = join(folder, 'source.tar');
  mkdirSync(folder, { recursive: true });
  execFileSync('git', ['archive', '--output', file, RELEASES[version]], { cwd: ROOT });
  extract({ file, cwd: folder, sync: true });
  symlinkSync(join(ROOT, 'node_modules'), join(folder, 'node_modules'), 'junction');
  execFileSync(process.execPath, ['scripts/build.js'], { cwd: folder });
  return folder;
}

/** Like npm, this replaces the sandbox's installed program with the one built in `source`, at the same path. */
export function install(box, source) {
  const folder = join(box.root, 'installed');
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder);
  symlinkSync(join(ROOT, 'node_modules'), join(folder, 'node_modules'), 'junction');
  for (const part of ['dist', 'package.json']) cpSync(join(source, part), join(folder, part), { recursive: true });
  box.program = join(folder, 'dist/gateway.js');
}
