import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { LineReader } from '../../protocol/lines.ts';
import { decodeFromClient, decodeFromServer } from '../../protocol/messages.ts';
import { chunkSizes, chunksOf, jsonText, objectText } from '../support/json-text.ts';

const SEEDED = { seed: 20260728, numRuns: 200 };

function linesOf(text, sizes, limit = Infinity) {
  const lines = [];
  const reader = new LineReader(
    () => limit,
    (line) => lines.push(line),
  );
  for (const chunk of chunksOf(text, sizes)) reader.push(chunk);
  reader.end();
  return lines;
}

const request = (params) => `{"jsonrpc":"2.0","id":7,"method":"m","params":${params}}`;

describe('lines', () => {
  test('come out the same however the bytes are split', () => {
    fc.assert(
      fc.property(fc.array(jsonText), chunkSizes, fc.constantFrom('\n', '\r\n', '\n \n'), (lines, sizes, end) => {
        expect(linesOf(lines.join(end), sizes).map((line) => line.trim())).toEqual(lines);
      }),
      SEEDED,
    );
  });

  test.each([
    ['first', (pad) => `{"jsonrpc":"2.0","id":"x","method":"m","params":{"id":1,"pad":"${pad}"}}`, false],
    ['last', (pad) => `{"method":"m","params":{"id":1,"pad":"${pad}"},"jsonrpc":"2.0","id":"x"}`, false],
    ['last in an answer', (pad) => `{"result":{"id":1,"pad":"${pad}"},"id":"x","jsonrpc":"2.0"}`, true],
  ])('one that is too long keeps an id that comes %s, and spoils no other', (_where, build, isResponse) => {
    fc.assert(
      fc.property(fc.integer({ min: 100, max: 5000 }), chunkSizes, (size, sizes) => {
        expect(linesOf(`1\n${build('é'.repeat(size))}\n2\n`, sizes, 200)).toMatchObject([
          '1',
          { id: { text: '"x"' }, isResponse, error: { code: 'LIMIT_EXCEEDED' } },
          '2',
        ]);
      }),
      SEEDED,
    );
  });
});

describe("a client's message", () => {
  test('keeps the text of its params', () => {
    fc.assert(
      fc.property(objectText, (params) => {
        expect(decodeFromClient(request(params), 128).params.text).toBe(params);
      }),
      SEEDED,
    );
  });

  test('is refused for a repeated key at any depth, in any spelling', () => {
    const wrappers = fc.array(
      fc.constantFrom(
        (text) => `[0,${text}]`,
        (text) => `{"w":${text}}`,
      ),
    );
    const keys = fc.constantFrom(
      ['"a"', '"a"'],
      ['"a"', '"\\u0061"'],
      ['"__proto__"', '"__proto__"'],
      ['"/"', '"\\/"'],
    );
    fc.assert(
      fc.property(keys, jsonText, jsonText, wrappers, ([first, second], one, two, wraps) => {
        const inner = wraps.reduce((text, wrap) => wrap(text), `{${first}:${one},${second}:${two}}`);
        const message = decodeFromClient(request(`{"arguments":${inner}}`), 128);
        expect(message).toMatchObject({ kind: 'invalid', id: { text: '7' }, error: { code: -32600 } });
      }),
      SEEDED,
    );
  });

  test('fits on one line even if it was indented', () => {
    expect(decodeFromClient(request('{\r\n "a": "b\\n"\n}'), 128).params.text).toBe('{   "a": "b\\n" }');
  });

  test('may nest as deep as the limit and no deeper', () => {
    expect(decodeFromClient(request('{"a":[["[[["]]}'), 4).kind).toBe('request');
    expect(decodeFromClient(request('{"a":[[[]]]}'), 4).error.details).toEqual({ limit: 'nesting' });
  });
});

test('damaged text never makes a decoder throw', () => {
  const damage = fc.constantFrom('', '"', '\\', '{', '}', '[', ']', ',', ':', '\0');
  fc.assert(
    fc.property(objectText, fc.nat(), damage, (params, position, put) => {
      const whole = request(params);
      const at = position % whole.length;
      const text = whole.slice(0, at) + put + whole.slice(at + 1);
      for (const { kind } of [decodeFromClient(text, 128), decodeFromServer(text)].flat())
        expect(['invalid', 'request', 'notification', 'response']).toContain(kind);
    }),
    { ...SEEDED, numRuns: 1000 },
  );
});
