import { expect, test } from 'vitest';
import { childEnvironment, readVariable } from '../../system/environment.ts';

test("a child's variables ignore case, and keep what Windows programs need", () => {
  const parent = { Path: 'C:\\Windows', SystemRoot: 'C:\\Windows', Temp: 'C:\\Temp', GITHUB_TOKEN: 'secret' };
  expect(childEnvironment(parent, { TEMP: 'D:\\' }, 'win32', 'C:\\Program Files\\nodejs\\node.exe')).toEqual({
    Path: 'C:\\Windows;C:\\Program Files\\nodejs',
    SystemRoot: 'C:\\Windows',
    TEMP: 'D:\\',
  });
  expect(['win32', 'linux'].map((platform) => readVariable(parent, 'PATH', platform))).toEqual([
    'C:\\Windows',
    undefined,
  ]);
});

test("a child of an app from the Dock finds Node's and Homebrew's programs, after the system's", () => {
  const { PATH } = childEnvironment({ PATH: '/usr/bin:/bin' }, {}, 'darwin', '/usr/local/bin/node');
  expect(PATH).toBe('/usr/bin:/bin:/usr/local/bin:/opt/homebrew/bin');
});
