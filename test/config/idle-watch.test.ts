import { mkdirSync, mkdtempSync, renameSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { FileWatcher } from '../../config/watch.ts';

// The clock moves only when a test moves it, so a change that is seen without that was not found by the slow poll.
let folder, watcher;
beforeEach(() => {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'setInterval', 'clearInterval', 'performance'] });
  folder = mkdtempSync(join(tmpdir(), 'gw-watch-'));
  watcher = new FileWatcher(() => {});
});
afterEach(() => {
  watcher.close();
  vi.useRealTimers();
  rmSync(folder, { recursive: true });
});

function write(path, text) {
  mkdirSync(dirname(join(folder, path)), { recursive: true });
  writeFileSync(join(folder, path), text);
}

function watchUntilIdle(path) {
  const file = watcher.file('test', join(folder, path), (text) => text);
  vi.advanceTimersByTime(10_000);
  return file;
}

/** The system reports events in its own time, and on macOS only once a new watch has started. So the save is repeated. */
async function saveUntilWoken(save) {
  const wake = vi.spyOn(globalThis, 'setTimeout');
  for (; wake.mock.calls.length === 0; await sleep(20)) save();
  wake.mockRestore();
}

test('an idle watcher checks every two seconds', () => {
  watchUntilIdle('policy.json');
  const check = vi.spyOn(watcher, 'check');
  vi.advanceTimersByTime(60_000);
  expect(check).toHaveBeenCalledTimes(30);
});

test.for([
  ['in place', 'a.json', () => write('a.json', 'new')],
  ['by a rename', 'a.json', () => (write('b', 'new'), renameSync(join(folder, 'b'), join(folder, 'a.json')))],
  [
    'in a new folder',
    'one/two/a.json',
    () => (rmSync(join(folder, 'one'), { recursive: true, force: true }), write('one/two/a.json', 'new')),
  ],
])('when idle, it sees a file saved %s within a quarter of a second', async ([, path, save]) => {
  write('a.json', 'old');
  const file = watchUntilIdle(path);
  await saveUntilWoken(save);
  vi.advanceTimersByTime(250);
  expect(file.value).toBe('new');
});

test.skipIf(process.platform === 'win32')(
  'a change with no event is seen by the next request, or the slow poll',
  () => {
    for (const version of ['1', '2', '3']) write(`${version}/a.json`, version);
    const pointAt = (version) => {
      symlinkSync(version, join(folder, 'next'));
      renameSync(join(folder, 'next'), join(folder, 'current'));
    };
    pointAt('1');
    const file = watchUntilIdle('current/a.json');
    pointAt('2');
    watcher.keepCurrent();
    expect(file.value).toBe('2');

    vi.advanceTimersByTime(10_000);
    pointAt('3');
    vi.advanceTimersByTime(2000);
    expect(file.value).toBe('3');
  },
);
