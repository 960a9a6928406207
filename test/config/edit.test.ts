import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseDocument } from '../../config/document.ts';
import { removeKey, setKey } from '../../config/edit.ts';

const RUNS = { seed: 1, numRuns: 400 };
const read = (text) => JSON.parse(JSON.stringify(parseDocument(text, 'file').value));
const comments = (text) => text.match(/note\d+/g) ?? [];

const name = fc.constantFrom('a', 'b', 'c', 'with "quote"', 'constructor');
const value = fc.constantFrom(1, 'x // y', '}', [], { command: 'a', args: ['/* b */', ','] });
const gap = fc.constantFrom('', ' ', '\t', '\n', '\n    ', '\u00A0', '\u200B', ' /* note, } */ ', ' // note, "}\n');

/** A servers.json with spacing, comments and trailing commas wherever a person can put them. */
const file = fc
  .record({
    entries: fc.uniqueArray(fc.tuple(name, value), { selector: ([key]) => key }),
    gaps: fc.infiniteStream(gap),
    hasServers: fc.boolean(),
    comma: fc.constantFrom('', ','),
    newline: fc.constantFrom('\n', '\r\n', '\r'),
  })
  .map(({ entries, gaps, hasServers, comma, newline }) => {
    const space = () => gaps.next().value;
    const object = (pairs) =>
      `{${pairs.map(([key, text]) => `${space()}${JSON.stringify(key)}: ${text}${space()}`).join(',')}${pairs.length ? comma : ''}${space()}}`;
    const servers = object(entries.map(([key, entry]) => [key, JSON.stringify(entry)]));
    let number = 0;
    return `${space()}${object([['other', '[1]'], ...(hasServers ? [['servers', servers]] : [])])}${space()}`
      .replaceAll('note', () => `note${number++}`)
      .replaceAll('\n', newline);
  });

test('setting a key changes that key alone, and keeps every comment and the kind of line end', () => {
  fc.assert(
    fc.property(file, name, value, (text, key, entry) => {
      const edited = setKey(text, 'file', ['servers', key], entry);
      expect(read(edited)).toEqual({ ...read(text), servers: { ...read(text).servers, [key]: entry } });
      expect(comments(edited)).toEqual(comments(text));
      expect(new Set(edited.match(/\r\n|\r|\n/g)).size).toBeLessThan(2);
    }),
    RUNS,
  );
});

test('removing a key removes that key alone, and keeps every comment', () => {
  fc.assert(
    fc.property(file, name, (text, key) => {
      const [edited, expected] = [removeKey(text, 'file', ['servers', key]), read(text)];
      delete expected.servers?.[key];
      expect(read(edited)).toEqual(expected);
      expect(comments(edited)).toEqual(comments(text));
    }),
    RUNS,
  );
});

test('adding and removing gives back the same text, and strict JSON stays strict', () => {
  const text = JSON.stringify({ servers: { a: { command: 'a' } }, defaults: {} }, null, '\t');
  const added = setKey(text, 'file', ['servers', 'b'], { url: 'u' });
  expect(added).toBe(JSON.stringify({ servers: { a: { command: 'a' }, b: { url: 'u' } }, defaults: {} }, null, '\t'));
  expect(removeKey(added, 'file', ['servers', 'b'])).toBe(text);
});

test.each(['', '// Only a comment', '{"servers": {"a": 1, "a": 2}}'])(
  'an entry can be removed from and set in %j',
  (text) => {
    const edited = setKey(removeKey(text, 'file', ['servers', 'a']), 'file', ['servers', 'b'], 3);
    expect(read(edited)).toEqual({ servers: { b: 3 } });
  },
);
