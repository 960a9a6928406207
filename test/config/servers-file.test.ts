import { expect, test } from 'vitest';
import { formatProblem } from '../../config/problems.ts';
import { parseServersFile } from '../../config/servers-file.ts';

const parse = (content, source = 'global') =>
  parseServersFile(typeof content === 'string' ? content : JSON.stringify(content, null, 2), 'file', source);

test('comments, trailing commas, pasted spaces and "mcpServers" read as a clean file does', () => {
  const { entries, problems } = parse(
    '// Mine\r\n{\u00A0"mcpServers": { /* one */ "a": {"command": "x\u00A0//y",},},}\x1A',
  );
  expect([entries.get('a').entry, problems]).toEqual([{ command: 'x\u00A0//y' }, []]);
});

test.each([
  ['a', { command: 'x', url: 'http://x' }, /both "command" and "url"/],
  ['a', {}, /needs "command"/],
  ['a', null, /must be an object/],
  ['a', { command: 'x', args: '-y' }, /"servers.a.args" must be a list/],
  ['a', { command: 'x', headers: { a: 'b' } }, /applies only to a server with a "url"/],
  ['a', { command: 'x', idleTimeout: 600 }, /duration with its unit/],
  ['a', { command: 'x', callTimeout: '30d' }, /from 1ms to 24d/],
  ['a', { command: 'x', disabled: 'false' }, /true or false/],
  ['a__b', { command: 'x' }, /may not hold "__"/],
  ['__proto__', { command: 'x' }, /may not hold "__"/],
  ['my server', { command: 'x' }, /only letters, digits/],
  ['gateway', { command: 'x' }, /reserved/],
])('the entry %s: %j is skipped and reported, and the others work', (name, entry, reason) => {
  const { entries, problems } = parse({ servers: { good: { command: 'x' }, [name]: entry } });
  expect([entries.get('good').entry, entries.get(name).entry]).toEqual([{ command: 'x' }, undefined]);
  expect(problems).toEqual([expect.objectContaining({ message: expect.stringMatching(reason) })]);
  expect(problems[0].line).toBeGreaterThanOrEqual(6);
});

test('an entry that is written twice is skipped, not chosen between', () => {
  const { entries } = parse(
    '{"servers": {"a": {"command": "x"}, "a": {"command": "y"}, "b": {"command": "x"}}, "mcpServers": {"b": {"command": "y"}}}',
  );
  expect([...entries.values()].map(({ entry }) => entry)).toEqual([undefined, undefined]);
});

test("an unknown key is a warning, and so are a project's settings", () => {
  const { entries, problems, settings } = parse(
    { limits: { nesting: 9 }, servers: { a: { command: 'x', arg: [] } } },
    'project',
  );
  expect([entries.get('a').entry, settings.limits.nesting]).toEqual([{ command: 'x' }, 128]);
  expect(problems.map(formatProblem)).toEqual([
    'file:2:3: "limits" is not a known key. It is ignored. Settings belong in the global servers.json.',
    'file:8:7: "servers.a.arg" is not a known key. It is ignored.',
  ]);
});

test.each([
  ['', /1:1: The file is empty/],
  ['[]', /1:1: .*one object/],
  ['{\n  "servers": {\n', /3:1: A closing "}" is missing/],
  ['{\n  “servers”: {}}', /2:3: .*straight double quotes/],
  ['{"servers": {"a": {"command": "C:\\Users\\x"}}}', /1:31: .*each backslash of a path twice/],
  ['{"servers": {}, "servers": {}}', /1:17: "servers" is written twice/],
  ['{"limits": {"logSize": "big"}}', /1:13: "limits.logSize" must be/],
  ['['.repeat(100_000), /nested deeper/],
])('a broken file is refused with its line and column (%#)', (text, reason) => {
  expect(() => parse(text)).toThrow(reason);
});

test.each(['"C:\\tools\\node.exe"', '"D:\\bin\\run.bat"'])(
  'the path %s, whose backslashes happen to be escapes, is not misread',
  (path) => {
    for (const entry of [`{"command": ${path}}`, `{"command": "x", "args": [${path}]}`]) {
      expect(() => parse(`{"servers": {"a": ${entry}}}`)).toThrow(/each backslash of a path twice/);
    }
  },
);
