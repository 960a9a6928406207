import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseChallenge } from '../../../connectors/oauth/challenge.ts';

test.each([
  [undefined, undefined],
  ['Basic realm="Bearer"', undefined],
  ['bearer', {}],
  ['Bearer Error=invalid_token,scope = "a b"', { error: 'invalid_token', scope: 'a b' }],
  ['Negotiate YWJj==, Bearer scope="a", DPoP scope="b"', { scope: 'a' }],
  [
    'Bearer scope=files:read, resource_metadata=http://a/b?c=d',
    { scope: 'files:read', resource_metadata: 'http://a/b?c=d' },
  ],
])('%s', (header, expected) => {
  expect(parseChallenge(header)).toEqual(expected);
});

test('a quoted value stays one value, whatever it holds', () => {
  const text = fc.array(fc.oneof(fc.string(), fc.constant('", scope="x'))).map((parts) => parts.join(''));
  const property = fc.property(text, (realm) => {
    expect(parseChallenge(`Bearer realm=${JSON.stringify(realm)}, scope="a"`)).toEqual({ realm, scope: 'a' });
  });
  fc.assert(property, { seed: 1 });
});
