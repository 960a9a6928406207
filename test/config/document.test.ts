import { expect, test } from 'vitest';
import { parseSyntax } from '../../config/document.ts';
import { parseServersFile } from '../../config/servers-file.ts';
import { parsePolicyFile } from '../../policy/file.ts';

test('a file of too many values is refused before its tree is built', () => {
  const holding = (count) => `{"list": [${'0,'.repeat(count - 2)}]}`;
  expect(parseSyntax(holding(250_000), 'f').children).toHaveLength(1);
  expect(() => parseSyntax(holding(250_001), 'f')).toThrow('more than 250000 values');
});

test('only the first hundred problems of a file are kept', () => {
  const servers = Object.fromEntries(Array.from({ length: 300 }, (_, at) => [`s${at}`, { command: at }]));
  const { entries, problems } = parseServersFile(JSON.stringify({ servers }), 'f', 'global');
  expect([entries.size, problems.length]).toEqual([300, 101]);
  expect(problems.at(-1).message).toBe('200 more problems are not shown.');
  expect(() => parsePolicyFile(`{"mcp::call": [${'0,'.repeat(300)}]}`, 'f', true)).toThrow(/200 more problems/);
  expect(() => parseServersFile(`{"servers": {${'"s": {},'.repeat(300)}}}`, 'f', 'global')).toThrow(/100 keys/);
});

test('a list with a mistake in each of very many items is a problem like any other', () => {
  const zeros = `[${'0,'.repeat(200_000)}]`;
  const text = `{"limits": [{"rate": "1/s", "per": ${zeros}}]}`;
  expect(() => parsePolicyFile(text, 'f', true)).toThrow('The file has more problems than can be listed.');
});
