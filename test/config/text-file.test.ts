import fc from 'fast-check';
import { expect, test } from 'vitest';
import { positions, readTextFile } from '../../config/text-file.ts';
import { sandbox } from '../support/sandbox.ts';

const RUNS = { seed: 1, numRuns: 200 };
const ENCODINGS = [
  (text) => Buffer.from(text),
  (text) => Buffer.from(text, 'utf16le'),
  (text) => Buffer.from(text, 'utf16le').swap16(),
];

test('UTF-8 and UTF-16, with or without a mark, read alike and are written back as they were', () => {
  const box = sandbox();
  const content = fc.string({ unit: 'grapheme' }).map((text) => `{${text.replaceAll('\0', '')}}`);
  fc.assert(
    fc.property(content, fc.constantFrom(...ENCODINGS), fc.constantFrom('', '\uFEFF'), (text, encode, mark) => {
      const file = readTextFile(box.write('file', encode(mark + text)));
      expect(file.text).toBe(text);
      expect(file.encode(text)).toEqual(encode(mark + text));
    }),
    RUNS,
  );
});

test('a legacy code page, a folder and a huge file are refused, and a missing file is absent', () => {
  const box = sandbox();
  expect(() => readTextFile(box.write('file', Buffer.from('{\n"é"}', 'latin1')))).toThrow(/:2:2: .*Save it as UTF-8/);
  expect(() => readTextFile(box.home)).toThrow(/not a regular file/);
  expect(() => readTextFile(box.write('file', Buffer.alloc(17 * 1024 ** 2)))).toThrow(/16 MiB/);
  expect(readTextFile(`${box.home}/absent`)).toBeUndefined();
});

test('an offset has the same line and column whatever the line ends are', () => {
  const lines = fc.array(fc.stringMatching(/^[a-z ]*$/), { minLength: 1 });
  fc.assert(
    fc.property(lines, fc.constantFrom('\n', '\r\n', '\r'), (before, newline) => {
      const text = before.join(newline);
      const expected = { line: before.length, column: before.at(-1).length + 1 };
      expect(positions(`${text}x${newline}more`)(text.length)).toEqual(expected);
    }),
    RUNS,
  );
});
