import fc from 'fast-check';
import { expect, test } from 'vitest';
import { compileGlob } from '../../policy/glob.ts';

const textOf = (...units) => fc.string({ unit: fc.constantFrom(...units), maxLength: 8 });

test('a glob of stars and question marks matches as the regular expression that it stands for', () => {
  fc.assert(
    fc.property(textOf('a', 'b', '*', '*', '?', '/', '😀'), textOf('a', 'b', '/', '\n', '😀'), (pattern, text) => {
      const reference = new RegExp(`^${pattern.replaceAll('?', '.').replaceAll('*', '.*')}$`, 'su');
      expect(compileGlob(pattern)(text)).toBe(reference.test(text));
    }),
    {
      seed: 20260728,
      numRuns: 5000,
      examples: [
        ['a*a', 'a'],
        ['a*b*b', 'ab'],
        ['*ab*ba', 'aba'],
      ],
    },
  );
});
