import fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import { rulesMatching } from '../../policy/rule-index.ts';
import { layer } from './support.ts';

const textOf = (...units) => fc.string({ unit: fc.constantFrom(...units), minLength: 1, maxLength: 3 });
const glob = textOf('a', 'a', 'b', '😀', '*', '*', '?', '[ab]', '[!a]', '{a,bb}', '{');
const globs = fc.option(fc.oneof(glob, fc.array(glob, { minLength: 1, maxLength: 3 })), { nil: undefined });
const name = textOf('a', 'a', 'b', '😀', '{', '[ab]');
const rulesOf = (matches) => layer(matches.map((match) => ({ match, action: 'reject' }))).content.rules.call;

test('the index finds the same rules, in the same order, as trying every one', () => {
  const matches = fc.array(fc.record({ server: globs, tool: globs }), { minLength: 5, maxLength: 30 });
  fc.assert(
    fc.property(matches, fc.array(fc.tuple(name, name), { minLength: 20 }), (written, subjects) => {
      const rules = rulesOf(written);
      const numbers = (found) => found.map(({ number }) => number);
      for (const [server, tool] of subjects)
        expect(numbers(rulesMatching(rules, server, tool))).toEqual(
          numbers(rules.filter((rule) => rule.matchesServer(server) && rule.matchesName(tool))),
        );
    }),
    { seed: 20260728, numRuns: 200 },
  );
});

test('rules about other servers or other tools are not tried', () => {
  const rules = rulesOf([{ server: 'git*', tool: 'read_*' }, { server: 'files' }, { tool: 'write_*' }]);
  const tried = rules.map((rule) => vi.spyOn(rule, 'matchesServer'));
  expect(rulesMatching(rules, 'github', 'read_file')).toEqual([rules[0]]);
  expect(tried.map(({ mock }) => mock.calls.length)).toEqual([1, 0, 0]);
});
