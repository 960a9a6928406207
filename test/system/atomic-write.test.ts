import { chmodSync, lstatSync, readdirSync, statSync, symlinkSync } from 'node:fs';
import { rename } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { writeAtomically } from '../../system/atomic-write.ts';
import { sandbox } from '../support/sandbox.ts';

vi.mock('node:fs/promises', async (original) => {
  const real = await original();
  return { ...real, rename: vi.fn(real.rename) };
});

const failOnce = (code) => rename.mockRejectedValueOnce(Object.assign(new Error(code), { code }));

test.skipIf(process.platform === 'win32')('a write goes through a symlink, and keeps the mode', async () => {
  const box = sandbox();
  const [link, target] = [join(box.home, 'link'), join(box.home, 'dotfiles/target')];
  symlinkSync('dotfiles/target', link);
  await writeAtomically(link, 'first');
  expect(statSync(target).mode & 0o777).toBe(0o600);
  chmodSync(target, 0o640);
  await writeAtomically(link, 'second');
  expect([box.read(target), statSync(target).mode & 0o777, lstatSync(link).isSymbolicLink()]).toEqual([
    'second',
    0o640,
    true,
  ]);
});

test('a failed write leaves the old content and nothing else', async () => {
  const box = sandbox();
  failOnce('EIO');
  await expect(writeAtomically(box.write('file', 'old'), 'new')).rejects.toThrow('EIO');
  expect([readdirSync(box.home), box.read('file')]).toEqual([['file'], 'old']);
});

test('a write outlasts a reader that has the file open, which on Windows blocks a rename', async () => {
  const box = sandbox();
  failOnce('EPERM');
  failOnce('EBUSY');
  await writeAtomically(box.write('file', 'old'), 'new');
  expect(box.read('file')).toBe('new');
});
