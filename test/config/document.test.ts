import { expect, test } from 'vitest';
import { parseSyntax } from '../../config/document.ts';

test('a file of too many values is refused before its tree is built', () => {
  const holding = (count) => `{"list": [${'0,'.repeat(count - 2)}]}`;
  expect(parseSyntax(holding(250_000), 'f').children).toHaveLength(1);
  expect(() => parseSyntax(holding(250_001), 'f')).toThrow('more than 250000 values');
});
