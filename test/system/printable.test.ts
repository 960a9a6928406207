import { expect, test } from 'vitest';
import { printable } from '../../system/printable.ts';

test('what could move the cursor, reorder text or hide in it is escaped, and JSON keeps its meaning', () => {
  const text = 'a\u001b[2J\u009b\u202e\u{e0041}\u2060 é世😀';
  const shown = printable(JSON.stringify(text));
  expect(shown).toBe('"a\\u001b[2J\\u009b\\u202e\\udb40\\udc41\\u2060 é世😀"');
  expect(JSON.parse(shown)).toBe(text);
});
