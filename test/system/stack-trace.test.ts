import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test as anywhere } from 'vitest';
import { installedCopy } from '../support/installed-copy.ts';
import { canLink } from '../support/links.ts';
import { ROOT, sandbox } from '../support/sandbox.ts';

const test = anywhere.runIf(canLink);

/** Runs a copy of the built program after `fault`, a script that makes one of Node's functions fail. */
function runWithFault(fault, args, prepare = () => {}) {
  const box = sandbox().configure({});
  const dist = installedCopy(box);
  prepare(dist);
  return { box, child: box.node(['--require', box.write('fault.cjs', fault), join(dist, 'gateway.js'), ...args]) };
}

/** Makes an error while the gateway adds its listener, so that the stack leads into the bundle. */
const whenServing = (raise) => `
  const on = process.on;
  process.on = function (event, listener) {
    if (event === 'unhandledRejection') {
      const error = new Error('injected', { cause: new Error('the cause') });
      setImmediate(() => { ${raise} });
    }
    return on.call(this, event, listener);
  };`;

const FAILING_STDOUT = `
  const { write } = process.stdout;
  process.stdout.write = function (text, done) {
    if (text) throw new Error('injected');
    return write.call(this, text, done);
  };`;

/** The source text at the first position in a stack that names one of our files. */
function sourceAtTop(stack) {
  const [, file, line, column] = /[( ]([\w/-]+\.ts):(\d+):(\d+)/.exec(stack);
  return readFileSync(join(ROOT, file), 'utf8')
    .split('\n')
    [line - 1].slice(column - 1);
}

test("a command's unexpected error names our file, line and column", async () => {
  const { child } = runWithFault(FAILING_STDOUT, ['list', '--json']);
  expect(await child.exited).toBe(1);
  expect(sourceAtTop(child.output.stderr)).toMatch(/^write\(`\$\{printable/);
  expect(child.output.stderr).not.toContain('programs.cjs');
});

test('so does an error in the log, with its cause', async () => {
  const { box } = runWithFault(whenServing('Promise.reject(error)'), ['serve', '--port', '0']);
  const logged = async () => (await box.json(['logs'])).find(({ err }) => err)?.err.stack;
  await expect.poll(logged).toContain('the cause');
  const stack = await logged();
  for (const part of stack.split('caused by')) expect(sourceAtTop(part)).toMatch(/^on\('unhandledRejection'/);
  expect(stack).not.toContain('programs.cjs');
});

test('so does an uncaught exception, which still ends the process', async () => {
  const { child } = runWithFault(whenServing('throw error'), ['serve', '--port', '0']);
  expect(await child.exited).toBe(1);
  expect(sourceAtTop(child.output.stderr)).toMatch(/^on\('unhandledRejection'/);
  expect(child.output.stderr).not.toContain('programs.cjs');
});

test.each([
  ['missing', (dist) => rmSync(join(dist, 'programs.cjs.map'))],
  ['damaged', (dist) => writeFileSync(join(dist, 'programs.cjs.map'), '{')],
])('if the map is %s, the stack is printed as it is', async (_state, prepare) => {
  const { child } = runWithFault(FAILING_STDOUT, ['list', '--json'], prepare);
  expect(await child.exited).toBe(1);
  expect(child.output.stderr).toMatch(/^Error: injected\n[^]*programs\.cjs:\d+:\d+/);
});

test('the map of a newer install is not applied to the code that is still running', async () => {
  const upgrade = `require('node:fs').appendFileSync(process.argv[1], '\\n'); throw error`;
  const { child } = runWithFault(whenServing(upgrade), ['serve', '--port', '0']);
  expect(await child.exited).toBe(1);
  expect(child.output.stderr).toMatch(/programs\.cjs:\d+:\d+/);
});
