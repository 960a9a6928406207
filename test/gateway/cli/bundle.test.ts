import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { installedCopy } from '../../support/installed-copy.ts';
import { ROOT, sandbox } from '../../support/sandbox.ts';

const USED_BYTECODE = [
  '--input-type=module',
  '-e',
  `console.log((await import('./bundle.js')).loadBundle().usedBytecode)`,
];

function install() {
  const box = sandbox().configure({});
  const dist = installedCopy(box);
  const run = async (...args) => {
    const child = box.node(args, { cwd: dist });
    return [await child.exited, child.output.stdout.trim(), child.output.stderr];
  };
  return { box, dist, run };
}

test("this Node takes the build's bytecode, and the program runs with another's or with none", async () => {
  const { box, dist, run } = install();
  expect(await run(...USED_BYTECODE)).toEqual([0, 'true', '']);

  // These bytes name the version of V8.
  const bytecode = join(dist, 'programs.cache');
  box.write(bytecode, readFileSync(bytecode).fill(0, 4, 8));
  expect(await run(...USED_BYTECODE)).toEqual([0, 'false', '']);
  expect(await run('gateway.js', 'list', '--json')).toEqual([0, '[]', '']);
  box.write(bytecode, '');
  expect(await run('gateway.js', 'list', '--json')).toEqual([0, '[]', '']);
  rmSync(bytecode);
  expect(await run('gateway.js', 'list', '--json')).toEqual([0, '[]', '']);
});

test('the bundle is ASCII, or V8 would keep all of it at two bytes a character', () => {
  // esbuild escapes other characters in strings, but not in regular expressions.
  expect(readFileSync(join(ROOT, 'dist/programs.cjs'), 'utf8').match(/.{0,40}[^\0-\x7f]/g)).toBeNull();
});

test('an edit of the bundle takes effect, even if its length stays the same', async () => {
  const { box, dist, run } = install();
  const source = join(dist, 'programs.cjs');
  expect((await run('gateway.js', '--help'))[1]).toContain('Usage:');
  box.write(source, readFileSync(source, 'utf8').replaceAll('Usage:', 'USAGE:'));
  expect((await run('gateway.js', '--help'))[1]).toContain('USAGE:');
  expect(await run(...USED_BYTECODE)).toEqual([0, 'false', '']);
});

test('a start loads neither the source map nor the libraries that few commands need', async () => {
  const { box, run } = install();
  const spy = box.write(
    'spy.cjs',
    `const fs = require('node:fs'), { readFileSync } = fs, files = [];
     fs.readFileSync = (file, ...rest) => (files.push(String(file)), readFileSync(file, ...rest));
     process.on('exit', () => fs.writeFileSync(__dirname + '/loaded', [...files, ...Object.keys(require.cache)].join('\\n')));
     process.stdin.push(null);`,
  );
  expect((await run('--require', spy, 'gateway.js', 'stdio', '--standalone'))[0]).toBe(0);
  expect(box.read('loaded')).toContain('better-sqlite3');
  expect(box.read('loaded')).not.toMatch(/\.map$|node_modules.(?:open|string-width|smol-toml|toml-eslint-parser)\b/m);
});
