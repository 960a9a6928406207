import { generateKeyPairSync } from 'node:crypto';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { holdsMask } from '../../system/masking/json-mask.ts';
import { isUnusual } from '../../system/masking/spellings.ts';
import { StringSearch } from '../../system/masking/string-search.ts';
import { Secrets } from '../../system/secrets.ts';

const MASK = '[gateway-masked-secret:KEY]';

function knowing(value) {
  const secrets = new Secrets();
  secrets.addCredential(value, 'KEY');
  return secrets;
}

const masked = (secrets, text) => JSON.parse(secrets.maskJson(JSON.stringify(text)));

test.each([
  'postgres',
  'password123',
  'us-east-1',
  'Administrator',
  'internationalization',
  '0000000000000000',
  '5432',
  'someone@example.com',
  'jira.example.com',
  'http://localhost:3000/api',
  '/home/someone/data',
  'application/json',
])('%s could occur by chance', (value) => expect(isUnusual(value)).toBe(false));

test.each([
  'x7Kp2mQz',
  'Tr0ub4dor&3',
  's3cr3t-value',
  'correct-horse-battery-staple',
  '4111222233334445',
  'postgres://app:app@db/app',
  'https://hooks.example.com/T01/B02/x7Kp2mQzR9',
  'wJalrXUtnFEMI/K7MDENG/bPxRfiCY',
])('%s could not', (value) => expect(isUnusual(value)).toBe(true));

const AWKWARD = 'p@ss/w0rd+"é" <&>\\x';
const unicode = (text, characters) =>
  text.replace(characters, (one) => `\\u${one.charCodeAt(0).toString(16).padStart(4, '0')}`);

test.each([
  ['plain', AWKWARD],
  ['in JSON', JSON.stringify(AWKWARD).slice(1, -1)],
  ["in Python's JSON", unicode(JSON.stringify(AWKWARD).slice(1, -1), /é/g)],
  ["in Go's JSON", unicode(JSON.stringify(AWKWARD).slice(1, -1), /[<&>]/g)],
  ['in a URL', encodeURIComponent(AWKWARD)],
  ['in a form', new URLSearchParams({ v: AWKWARD }).toString().slice(2)],
])('a secret is masked when it is %s', (_form, spelling) => {
  expect(masked(knowing(AWKWARD), `a ${spelling}, b`)).toBe(`a ${MASK}, b`);
});

test("the secret parts of a URL, a header and a private key are masked alone, and the gateway's tokens by their format", () => {
  const pem = generateKeyPairSync('ec', { namedCurve: 'P-256' }).privateKey.export({ type: 'pkcs8', format: 'pem' });
  expect(masked(knowing('postgres://app:x7Kp%402mQz9@db/app'), 'app x7Kp@2mQz9')).toBe(`app ${MASK}`);
  expect(masked(knowing('Bearer x7Kp2mQzR9'), 'x7Kp2mQzR9')).toBe(MASK);
  expect(masked(knowing(pem), `2: ${pem.split('\n')[1]}`)).toBe(`2: ${MASK}`);
  const name = `gw_${'long_name_'.repeat(4)}end`;
  expect(masked(new Secrets(), `gwo_${'aB3'.repeat(14)}x ${name}`)).toBe(
    `[gateway-masked-secret:gateway-token] ${name}`,
  );
});

test('JSON stays valid where a secret matches a number or half an escape', () => {
  for (const [secret, json] of [
    ['4111222233334445', '{"n":4111222233334445}'],
    ['n7Kp2mQzR9', String.raw`"\n7Kp2mQzR9"`],
    ['e97Kp2mQzR', String.raw`"\u00e97Kp2mQzR"`],
  ])
    expect(knowing(secret).maskJson(json)).toBe(json);
});

test("one member's secret is not masked for another", () => {
  const secrets = new Secrets();
  secrets.addCredential('any text at all, as they like', 'KEY', 'member-1');
  const json = '"any text at all, as they like"';
  expect(['member-1', 'member-2'].map((user) => secrets.maskJson(json, (one) => one === user))).toEqual([
    `"${MASK}"`,
    json,
  ]);
});

test('the mask is recognised when it comes back in a URL, and its name alone is not a mask', () => {
  expect([MASK, encodeURIComponent(MASK), 'a gateway-masked-secret'].map(holdsMask)).toEqual([true, true, false]);
});

test('any secret is masked wherever it stands and however ASCII is escaped, and other text passes as it is', () => {
  const secret = fc
    .string({ minLength: 12 })
    .map((text) => `k${text}Z`)
    .filter(isUnusual);
  const around = fc.string({ unit: 'grapheme' });
  fc.assert(
    fc.property(secret, around, around, fc.boolean(), (value, before, after, escapes) => {
      const write = (text) => (escapes ? `"${unicode(text, /[\0-\x7f]/g)}"` : JSON.stringify(text));
      const secrets = knowing(value);
      expect(JSON.parse(secrets.maskJson(write(before + value + after)))).toBe(before + MASK + after);
      expect(secrets.maskJson(write(before + after))).toBe(write(before + after));
    }),
    { seed: 20, numRuns: 300 },
  );
});

test('the sampling search finds a needle across two blocks of a long text, also among wide characters', () => {
  const needle = 'key-€-0123456789';
  const search = new StringSearch([needle]);
  // The search copies the text in blocks of this length.
  for (let at = 16 * 1024 - 40; at < 16 * 1024 + 40; at++)
    expect(search.findAll(`${'¬'.repeat(at)}${needle}${'語'.repeat(at % 20)}`)).toEqual([{ at, needle }]);
  // "€" and "¬" have the same low byte.
  expect(search.findAll(needle.replace('€', '¬'))).toEqual([]);
});

test('the sampling search finds what a plain search finds', () => {
  const text = (minLength, maxLength) =>
    fc.string({ unit: fc.constantFrom('a', 'b'), minLength, maxLength, size: 'max' });
  fc.assert(
    fc.property(fc.uniqueArray(text(4, 9), { minLength: 1 }), text(0, 200), (needles, haystack) => {
      const found = new StringSearch(needles).findAll(haystack).map(({ at, needle }) => `${at} ${needle}`);
      const plain = needles.flatMap((needle) =>
        Array.from(haystack.matchAll(new RegExp(`(?=${needle})`, 'g')), ({ index }) => `${index} ${needle}`),
      );
      expect(found.toSorted()).toEqual(plain.toSorted());
    }),
    { seed: 20, numRuns: 300 },
  );
});
