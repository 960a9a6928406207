import fc from 'fast-check';
import { expect, test } from 'vitest';
import { fragmentsIn, fragmentsRequiredBy } from '../../policy/glob-index.ts';
import { compileGlob } from '../../policy/glob.ts';
import { KnownNames } from '../../policy/known-names.ts';
import { lint } from '../../policy/lint.ts';
import { layer } from './support.ts';

const textOf = (...units) => fc.string({ unit: fc.constantFrom(...units), minLength: 1, maxLength: 5 });
const name = textOf('a', 'b', 'ab_', '😀');
const glob = textOf('a', 'b', 'ab_', '😀', '*', '*', '?', '[ab]', '{a,ab_}');
const server = (called, call) => ({ name: called, isRemote: false, call, prompt: [], parameters: new Map() });

test('a text that matches a glob has every fragment that the glob requires', () => {
  const property = fc.property(glob, fc.array(name, { minLength: 20 }), (pattern, texts) => {
    for (const text of [pattern, ...texts].filter(compileGlob(pattern)))
      expect(fragmentsIn(text)).toEqual(expect.arrayContaining(fragmentsRequiredBy(pattern)));
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});

test('a rule is unmatched exactly when no tool of its servers matches it', async () => {
  const servers = fc.dictionary(name, fc.array(name), { minKeys: 1 });
  const property = fc.asyncProperty(servers, glob, glob, async (tools, serverGlob, tool) => {
    const known = Object.entries(tools).map(([called, call]) => server(called, call));
    const { content } = layer([{ match: { server: serverGlob, tool }, action: 'ask' }]);
    const matches = known.some((one) => compileGlob(serverGlob)(one.name) && one.call.some(compileGlob(tool)));
    expect((await lint(content, new KnownNames(known))).length).toBe(matches ? 0 : 1);
  });
  await fc.assert(property, { seed: 1, numRuns: 500 });
});

test('among many rules, each shadowed one names the first rule that shadows it alone', async () => {
  const patterns = fc.option(fc.oneof(glob, fc.array(glob, { minLength: 1, maxLength: 2 })), { nil: undefined });
  const args = fc.option(fc.constantFrom({ x: '1' }, { x: '1', y: [2] }), { nil: undefined, freq: 2 });
  const rule = fc.record({ match: fc.record({ server: patterns, tool: patterns, args }), action: fc.constant('ask') });
  const shadowed = async (rules) =>
    (await lint(layer(rules).content, new KnownNames([])))
      .filter(({ kind }) => kind === 'shadowed')
      .map(({ message }) => message.match(/\d+/g).slice(0, 2).map(Number));
  const property = fc.asyncProperty(fc.array(rule, { maxLength: 6 }), async (rules) => {
    const twice = [...rules, ...rules];
    const found = new Map(await shadowed(twice));
    for (const [at, later] of rules.entries()) {
      let first = 0;
      while ((await shadowed([rules[first], later])).length === 0) first++;
      expect(found.get(rules.length + at + 1)).toBe(first + 1);
    }
  });
  await fc.assert(property, { seed: 1, numRuns: 100 });
});
