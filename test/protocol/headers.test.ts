import fc from 'fast-check';
import { expect, test } from 'vitest';
import {
  argumentHeaders,
  checkArgumentHeaders,
  checkStandardHeaders,
  mirroredArguments,
  standardHeaders,
} from '../../protocol/headers.ts';
import { Json } from '../../protocol/json.ts';

const SEEDED = { seed: 20260728, numRuns: 300 };
const MIRRORED = [{ header: 'mcp-param-value', path: ['outer', 'value'] }];
const strings = fc.oneof(
  fc.string({ unit: 'binary' }),
  fc.string(),
  fc.string().map((text) => `=?base64?${text}?=`),
  fc.constantFrom(' padded ', 'a\r\nb: c', '\t'),
);
const paramsOf = (text) => new Json(`{"arguments":{"outer":{"value":${text}}}}`);
const marked = (type, name = 'Value') => ({ type, 'x-mcp-header': name });

test('any name becomes a header that is safe to send, and that fits no other name', () => {
  fc.assert(
    fc.property(strings, strings, (name, other) => {
      fc.pre(name !== other);
      const headers = standardHeaders('tools/call', Json.of({ name }));
      expect(headers['mcp-name']).toMatch(/^(?! )[ -~]*(?<! )$/);
      checkStandardHeaders(headers, 'tools/call', Json.of({ name }));
      expect(() => checkStandardHeaders(headers, 'tools/call', Json.of({ name: other }))).toThrow('Mcp-Name');
    }),
    SEEDED,
  );
});

test('a mirrored argument fits its own header, and no other', () => {
  const values = fc.oneof(strings, fc.maxSafeInteger(), fc.boolean());
  fc.assert(
    fc.property(values, values, (value, other) => {
      fc.pre(String(value) !== String(other));
      const headers = argumentHeaders(MIRRORED, paramsOf(JSON.stringify(value)));
      checkArgumentHeaders(headers, MIRRORED, paramsOf(JSON.stringify(value)));
      expect(() => checkArgumentHeaders(headers, MIRRORED, paramsOf(JSON.stringify(other)))).toThrow('mcp-param-value');
    }),
    SEEDED,
  );
});

test.each([
  ['"Hello, 世界"', '=?base64?SGVsbG8sIOS4lueVjA==?='],
  ['4.2e1', '42'],
  ['9007199254740993', '9007199254740993'],
  ['false', 'false'],
  ['null', undefined],
])('the argument %s is sent as %s', (text, header) => {
  expect(argumentHeaders(MIRRORED, paramsOf(text))['mcp-param-value']).toBe(header);
});

test.each([
  ['42', '0x2a'],
  ['0', ''],
  ['null', 'null'],
  ['"Hello"', '=?base64?SGVsbG8?='],
  ['"é"', 'é'],
  ['"a"', undefined],
])('the argument %s does not fit the header %j', (text, header) => {
  expect(() => checkArgumentHeaders({ 'mcp-param-value': header }, MIRRORED, paramsOf(text))).toThrow(
    'mcp-param-value',
  );
});

test('marks are found through nested properties', () => {
  expect(mirroredArguments({ properties: { outer: { properties: { value: marked('string') } } } })).toEqual(MIRRORED);
});

test.each([
  [{ a: marked('number') }, 'string, integer or boolean'],
  [{ a: marked('string', 'two words') }, 'valid header name'],
  [{ a: marked('string', 'X'), b: marked('string', 'x') }, 'twice'],
  [{ a: { type: 'array', items: marked('string') } }, 'plain property'],
  [{ a: { anyOf: [marked('string')] } }, 'plain property'],
])('the marks of %j are invalid', (properties, reason) => {
  expect(mirroredArguments({ properties })).toContain(reason);
});
