import fc from 'fast-check';
import { expect, test } from 'vitest';
import { canonical, Json } from '../../protocol/json.ts';
import { jsonText, objectText } from '../support/json-text.ts';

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
      expect(JSON.stringify(rebuild(new Json(text)))).toBe(JSON.stringify(JSON.parse(text)));
      expect(JSON.stringify(rebuild(Json.outlined(text)))).toBe(JSON.stringify(JSON.parse(text)));
    }),
    SEEDED,
  );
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
      const [plain, parsed] = [() => new Json(start), () => new Json(start, JSON.parse(start))];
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
      expect(Object.entries(JSON.parse(edited.text))).toEqual([...model]);
      expect(edited.keys.map((name) => [name, edited.get(name).value])).toEqual([...model]);
    }),
    SEEDED,
  );
});
