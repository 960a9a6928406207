import { spawn } from 'node:child_process';
import { chmodSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { childEnvironment, readVariable } from '../../system/environment.ts';
import { endProcessTree } from '../../system/process-group.ts';
import { moduleUrl } from '../support/module-url.ts';
import { sandbox } from '../support/sandbox.ts';

afterEach(() => vi.unstubAllEnvs());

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

describe.skipIf(process.platform === 'win32')('with stand-ins for its programs', () => {
  function standIn(box, name) {
    const file = box.write(`bin/${name}`, `#!/bin/sh\nprintf '%s\\n' "$@" > "${join(box.home, 'arguments')}"\n`);
    chmodSync(file, 0o755);
    return file;
  }

  test('taskkill ends the tree of a server that ignores the end of its input, and only of such a one', async () => {
    const box = sandbox();
    standIn(box, 'taskkill');
    const [polite, deaf] = [spawn('cat'), spawn('sleep', ['60'])];
    box.onClose(() => deaf.kill());
    vi.stubEnv('PATH', join(box.home, 'bin'));
    await endProcessTree(polite, 'win32');
    expect(box.read('arguments')).toBe('');
    await endProcessTree(deaf, 'win32');
    expect(box.read('arguments')).toBe(`/pid\n${deaf.pid}\n/T\n/F\n`);
  });

  test('a .cmd shim in a path with spaces goes through cmd.exe, with its arguments quoted', async () => {
    const box = sandbox();
    const shim = box.write('my tools/npx.cmd', '@echo off');
    const command = { command: shim, args: ['two words', 'a&b'], cwd: box.home, env: {} };
    const script = `
      Object.defineProperty(process, 'platform', { value: 'win32' });
      const { ChildProcesses } = await import('${moduleUrl('system/children.ts')}');
      new ChildProcesses('.').start(${JSON.stringify(command)});`;
    const child = box.node(['--input-type=module', '-e', script], { env: { comspec: standIn(box, 'cmd.exe') } });
    expect([await child.exited, child.output.stderr]).toEqual([0, '']);
    const [flag, line] = box.read('arguments').trimEnd().split('\n').slice(-2);
    expect(flag).toBe('/c');
    expect(line).toBe(`""${shim}" "two words" "a&b""`);
  });
});
