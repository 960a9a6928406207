import { parse } from 'jsonc-parser';
import { expect, onTestFinished, test } from 'vitest';
import { claudeCode, codex, gemini } from './support/editors.ts';
import { call } from './support/model.ts';
import { filesystem, readFile } from './support/servers.ts';
import { User } from './support/user.ts';

const LOG = Array.from({ length: 20_000 }, (_, at) => `line ${at}`).join('\n');

// The filesystem server has an output schema, and these editors differ in which part of such a result the model gets.
test.for([
  ['Claude Code', claudeCode],
  ['Codex', codex],
  ['Gemini CLI', gemini],
])('the model in %s gets the beginning of a large result, and can search the rest', async ([, editor]) => {
  const user = new User();
  onTestFinished(() => user.close());
  editor.configure(user, { filesystem: filesystem(user) });
  user.writeProject('big.log', LOG);
  await user.moveIn(editor);
  user.write('servers.json', { ...parse(user.read('servers.json')), defaults: { maxResult: '4KiB' } });
  const session = await user.open(editor);
  const [cut] = (await session.turn([readFile(user, 'big.log')])).results;
  expect([cut.includes('line 10'), cut.length < 5000]).toEqual([true, true]);
  const [id] = /\b[\da-f]{16}\b/.exec(cut);
  const { results } = await session.turn([call('gateway', 'read_result', { id, find: 'line 19999' })]);
  expect(results.at(-1)).toContain(`${LOG.indexOf('line 19999')}: line 19999`);
});
