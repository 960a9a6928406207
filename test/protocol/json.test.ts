import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseJson } from '../../protocol/json-parse.ts';
import { findEscapedKey } from '../../protocol/json-scan.ts';
import { canonical, Json } from '../../protocol/json.ts';
import { jsonText, objectText, referenceParse } from '../support/json-text.ts';

const SEEDED = { seed: 20260728, numRuns: 300 };

function rebuild(json) {
  if (json.isArray) return json.items.map(rebuild);
  return json.isObject
    ? Object.fromEntries([...json.members].map(([key, member]) => [key, rebuild(member)]))
    : json.value;
}

test('the scanner finds the same values as JSON.parse', () => {
  fc.assert(
    fc.property(jsonText, (text) => {
      expect(JSON.stringify(rebuild(new Json(text)))).toBe(JSON.stringify(referenceParse(text)));
      expect(JSON.stringify(rebuild(Json.outlined(text)))).toBe(JSON.stringify(referenceParse(text)));
    }),
    SEEDED,
  );
});

test('an escape is noticed in any key, and in no value', () => {
  const strings = /"(?:[^"\\]|\\.)*"(\s*:)?/g;
  fc.assert(
    fc.property(jsonText, (text) => {
      const expected = [...text.matchAll(strings)].some(([string, colon]) => colon && string.includes('\\'));
      expect(findEscapedKey(text) !== undefined).toBe(expected);
    }),
    SEEDED,
  );
});

test('text with an escaped key parses to the same values as any other', () => {
  fc.assert(
    fc.property(jsonText, (text) => {
      const parsed = parseJson(`{"\\u0061" :\r\n${text}}`);
      expect(parsed).toEqual({ a: rebuild(new Json(text)) });
      expect(JSON.stringify(parsed.a)).toBe(JSON.stringify(rebuild(new Json(text))));
    }),
    SEEDED,
  );
  expect(Object.entries(parseJson('{"\\n":1,"b":2,"\\n":3}'))).toEqual(Object.entries({ '\n': 3, b: 2 }));
  expect(parseJson(`${'['.repeat(100_000)}{"\\n":1}${']'.repeat(100_000)}`)).toHaveLength(1);
  expect(() => parseJson('{"\\n":1,}')).toThrow(SyntaxError);
});

test.each([
  ['\\u0070ath', 'path'],
  ['pat\\u0068', 'path'],
  ['a\\"b', 'a"b'],
  ['\\n', '\n'],
  ['\\\\\\"', '\\"'],
])('the key "%s" is not taken for one that begins as it is written', (written, key) => {
  const [first, lookalike] = [`before ${written}`, written.slice(0, key.length)];
  const earlier = parseJson(JSON.stringify({ [first]: 1, [lookalike]: 1 }));
  const later = new Json(`{${JSON.stringify(first)}:1,"${written}":1}`).value;
  expect([Object.keys(earlier)[1], Object.keys(later)[1]]).toEqual([lookalike, key]);
});

test('setting and removing a member leaves the text of every other alone', () => {
  const texts = (json) => [...new Json(json.text).members].map(([key, { text }]) => [key, text]);
  fc.assert(
    fc.property(objectText, jsonText, (text, added) => {
      const original = new Json(text);
      const edited = original.with({ 'a new key': new Json(added) });
      expect(texts(edited)).toEqual([...texts(original), ['a new key', added]]);
      expect(texts(edited.with({ 'a new key': undefined }))).toEqual(texts(original));
    }),
    SEEDED,
  );
});

test('an object that is cut short is a syntax error', () => {
  fc.assert(
    fc.property(objectText, fc.nat(), (text, at) => {
      expect(() => new Json(text.slice(0, 1 + (at % (text.length - 1)))).members).toThrow(SyntaxError);
    }),
    SEEDED,
  );
});

test('an edit that changes nothing returns the same value, and an emptied _meta goes', () => {
  const json = new Json('{ "a": 1.0, "_meta": {"k": 1} }');
  expect(json.with({ b: undefined }).withMeta({ other: undefined })).toBe(json);
  expect(json.withMeta({ k: undefined }).text).toBe('{"a":1.0}');
});

test('the canonical form ignores order, spacing and escapes, but not the last digit of a large number', () => {
  const of = (text) => canonical(new Json(text));
  expect(of('{"b": ["\\u0041"], "a": 1}')).toBe(of('{"a":1,"b":["A"]}'));
  expect(of('[9007199254740993]')).not.toBe(of('[9007199254740992]'));
});

test('a value that came parsed is read and edited as one that did not', () => {
  const key = fc.constantFrom('a', 'toString', '__proto__', 'length', 'quo"te', 'é\n');
  const changes = fc.array(fc.tuple(key, fc.option(fc.jsonValue(), { nil: undefined }))).map(Object.fromEntries);
  fc.assert(
    fc.property(fc.oneof(objectText, jsonText), changes, changes, key, (text, first, second, asked) => {
      const start = new Json(text).with(first).text;
      const [plain, parsed] = [() => new Json(start), () => new Json(start, referenceParse(start))];
      expect(parsed().get(asked)?.text).toBe(plain().get(asked)?.text);
      expect(canonical(parsed().with(second))).toBe(canonical(new Json(plain().with(second).text)));
    }),
    SEEDED,
  );
});

test('an object of any width reads and edits as a Map does, where the last of a repeated key counts', () => {
  const key = fc.nat(60).map((at) => `k${at}`);
  const pairs = fc.array(fc.tuple(key, fc.nat()), { maxLength: 80, size: 'max' });
  fc.assert(
    fc.property(pairs, pairs, key, (written, changed, removed) => {
      const json = new Json(`{${written.map(([name, value]) => `"${name}":${value}`).join()}}`);
      const edited = json.with({ ...Object.fromEntries(changed), [removed]: undefined });
      const model = new Map([...written, ...changed]);
      model.delete(removed);
      expect(Object.entries(referenceParse(edited.text))).toEqual([...model]);
      expect(edited.keys.map((name) => [name, edited.get(name).value])).toEqual([...model]);
    }),
    SEEDED,
  );
});

test('the members of a parsed object are not parsed again', () => {
  const json = new Json('{"a":{"n":1},"__proto__":[2],"a":{"n":3}}');
  const { value } = json;
  expect(json.members.get('a').value).toBe(value.a);
  expect([...json.members].map(([key, member]) => [key, member.value])).toEqual([
    ['a', { n: 3 }],
    ['__proto__', [2]],
  ]);
});
