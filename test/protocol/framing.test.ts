import { PassThrough } from 'node:stream';
import { setImmediate } from 'node:timers/promises';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { Json } from '../../protocol/json.ts';
import { LineReader, LineWriter } from '../../protocol/lines.ts';
import { decodeFromClient, encodeResponse, encodeResponseInParts } from '../../protocol/messages.ts';
import { asForwarded, chunkSizes, chunksOf, jsonText, objectText } from '../support/json-text.ts';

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

describe('any bytes', () => {
  const bytes = fc.array(fc.oneof(fc.nat(255), fc.constantFrom(0x0a, 0x0d, 0x20, 0xc3, 0xa9)), { size: 'medium' });

  test('give each line that fits, and one error for each that does not', () => {
    fc.assert(
      fc.property(bytes, chunkSizes, fc.integer({ min: 1, max: 20 }), (codes, sizes, limit) => {
        const expected = Buffer.from(codes)
          .toString('latin1')
          .split('\n')
          .map((line) => (line.length > limit ? 'LIMIT_EXCEEDED' : Buffer.from(line, 'latin1').toString()))
          .filter((line) => line.trim() !== '');
        expect(linesOf(codes, sizes, limit).map((line) => line.error?.code ?? line)).toEqual(expected);
      }),
      SEEDED,
    );
  });
});

test('lines are written whole and in order, whatever their sizes and timing', async () => {
  const step = fc.oneof(fc.nat(20), fc.constantFrom(40_000, 70_000, 'parts', 'turn', 'flush'));
  await fc.assert(
    fc.asyncProperty(fc.array(step), async (steps) => {
      const [chunks, lines] = [[], []];
      const writer = new LineWriter(new PassThrough().on('data', (chunk) => chunks.push(chunk)));
      for (const [at, size] of steps.entries()) {
        if (size === 'turn') await setImmediate();
        else if (size === 'flush') writer.flush();
        else if (size === 'parts') writer.write([...lines[lines.push(`${at}é`) - 1]]);
        else writer.write(lines[lines.push(String(at).padEnd(size, 'é')) - 1]);
      }
      await expect.poll(() => Buffer.concat(chunks).toString().split('\n'), { interval: 1 }).toEqual([...lines, '']);
    }),
    { ...SEEDED, numRuns: 60 },
  );
});

test('a large response reads the same in parts, however it was edited, and has few of them', () => {
  const large = JSON.stringify('é"😀'.repeat(30_000));
  fc.assert(
    fc.property(objectText, fc.boolean(), fc.constantFrom('result', 'error'), (text, isEdited, member) => {
      const body = Json.outlined(`{"a":${text},"b":{"large":${large}},"c":${large}}`);
      const edited = body.with({
        a: undefined,
        b: body.get('b').with({ large: new Json(large), 'k"': new Json(text) }),
      });
      const [id, reply] = [Json.of('x'), { [member]: isEdited ? edited : body }];
      const parts = encodeResponseInParts(id, reply);
      expect(parts.join('')).toBe(encodeResponse(id, reply));
      expect(parts).toHaveLength(isEdited ? 5 : 3);
    }),
    { ...SEEDED, numRuns: 30 },
  );
});

describe("a client's message", () => {
  test('keeps the text of its params, apart from needless escapes in keys', () => {
    fc.assert(
      fc.property(objectText, (params) => {
        expect(decodeFromClient(request(params), 128).params.text).toBe(asForwarded(params));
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
