import { cpSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT, sandbox } from '../../support/sandbox.ts';

test("this Node takes the build's bytecode, and the program runs with another's or with none", async () => {
  const box = sandbox().configure({});
  const installed = join(box.root, 'installed');
  for (const part of ['dist', 'package.json']) cpSync(join(ROOT, part), join(installed, part), { recursive: true });
  symlinkSync(join(ROOT, 'node_modules'), join(installed, 'node_modules'), 'junction');
  const run = async (...args) => {
    const child = box.node(args, { cwd: join(installed, 'dist') });
    return [await child.exited, child.output.stdout.trim(), child.output.stderr];
  };
  const isDeclined = `new vm.Script(fs.readFileSync('programs.cjs', 'utf8'), { cachedData: fs.readFileSync('programs.cache') }).cachedDataRejected`;
  expect(await run('-p', isDeclined)).toEqual([0, 'false', '']);

  // These bytes name the version of V8.
  const bytecode = join(installed, 'dist/programs.cache');
  box.write(bytecode, readFileSync(bytecode).fill(0, 4, 8));
  expect(await run('-p', isDeclined)).toEqual([0, 'true', '']);
  expect(await run('gateway.js', 'list', '--json')).toEqual([0, '[]', '']);
  rmSync(bytecode);
  expect(await run('gateway.js', 'list', '--json')).toEqual([0, '[]', '']);
});
