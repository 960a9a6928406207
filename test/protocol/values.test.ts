import { expect, test } from 'vitest';
import { decodeFromClient, decodeFromServer } from '../../protocol/messages.ts';

test("more than a million values are refused unparsed, except in a server's result", () => {
  const list = (count) => `[${'0,'.repeat(count)}0]`;
  const request = (count) => `{"id":7,"method":"m","params":{"list":${list(count)}}}`;
  const refused = { kind: 'invalid', error: { message: expect.stringContaining('more than 1000000 values') } };
  expect(decodeFromClient(request(999_000), 128).kind).toBe('request');
  expect(decodeFromClient(request(1e6), 128)).toMatchObject({ ...refused, id: { text: '7' } });
  for (const text of [request(1e6), list(1e6)]) expect(decodeFromServer(text)).toMatchObject([refused]);
  expect(decodeFromServer(`{"id":7,"result":{"list":${list(1e6)}}}`)[0].kind).toBe('response');
});
