import fc from 'fast-check';
import { expect, test } from 'vitest';
import { KnownNames } from '../../policy/known-names.ts';
import { lint } from '../../policy/lint.ts';
import { RateCounters } from '../../policy/rate-counters.ts';
import { evaluator, layer } from './support.ts';

function counting(limits, most) {
  const clock = { now: 0 };
  const counters = new RateCounters(() => clock.now, most);
  const layers = [layer({ limits })];
  const spend = (subject, caller) => counters.spend(evaluator(layers, subject, caller).appliedLimits)?.wait ?? 0;
  return { clock, counters, spend };
}

test('no period ever holds more than the rate, and the wait that is named is enough and barely more', () => {
  const gaps = fc.array(fc.oneof(fc.nat(30), fc.nat(4000)), { maxLength: 60 });
  fc.assert(
    fc.property(fc.integer({ min: 1, max: 8 }), gaps, (calls, steps) => {
      const { clock, spend } = counting([{ rate: `${calls}/6s` }]);
      const passed = [];
      for (const step of steps) {
        clock.now += step;
        const wait = spend();
        const needed = (passed.at(-calls) ?? -Infinity) + 6000 - clock.now;
        expect(wait).toBeGreaterThanOrEqual(needed);
        expect(wait).toBeLessThanOrEqual(Math.max(0, needed + 100));
        clock.now += wait;
        if (wait > 0) expect(spend()).toBe(0);
        passed.push(clock.now);
      }
    }),
    { seed: 9, numRuns: 50 },
  );
});

test.each([
  [undefined, [false, true, true, false]],
  [['server'], [true, false, true, true]],
  [
    ['user', 'tool'],
    [false, true, false, false],
  ],
  [[], [true, true, true, true]],
])('per %j says which calls share a count', (per, shares) => {
  const others = [[{}, { user: 'reviewer' }], [{ server: 'other' }], [{ name: 'other' }], [{}, { isMember: true }]];
  const isShared = (other) => {
    const { spend } = counting([{ rate: '1/m', per }]);
    spend();
    return spend(...other) > 0;
  };
  expect(others.map(isShared)).toEqual(shares);
});

test('a limit applies to the tool calls that it matches, even in an untrusted file, and once if written twice', () => {
  const limit = { match: { user: 'dev*', server: ['s', 'z'], tool: 't?' }, rate: '1/1m' };
  const layers = [layer({ limits: [limit, limit] }, { source: 'project', isTrusted: false })];
  const count = (subject, caller) => evaluator(layers, { name: 't1', ...subject }, caller).appliedLimits.length;
  expect(count()).toBe(1);
  expect([
    count({}, { user: 'reviewer' }),
    count({ server: 'y' }),
    count({ name: 't' }),
    count({ kind: 'prompt' }),
  ]).toEqual([0, 0, 0, 0]);
});

test('a call that one limit refuses uses up none of another, and hears the longest wait', () => {
  const { clock, spend } = counting([{ rate: '2/1h' }, { rate: '1/1s' }]);
  expect([spend(), spend(), spend()]).toEqual([0, 1000, 1000]);
  clock.now = 1000;
  expect([spend(), spend()]).toEqual([0, 3_600_000]);
});

test('counts are bounded in number, and dropped once their period is over', () => {
  const { clock, counters, spend } = counting([{ rate: '1/1m', per: ['tool'] }], 3);
  for (const name of 'abcde') spend({ name });
  expect([counters.size, spend({ name: 'e' }) > 0]).toEqual([3, true]);
  clock.now = 60_000;
  spend();
  expect(counters.size).toBe(1);
});

test.each([{ rate: '0/1m' }, { rate: '5' }, { rate: '5/0s' }, { rate: '5/minute' }, { rate: 5 }, {}])(
  'the limit %j breaks its file, with an example',
  (limit) => expect(() => layer({ limits: [limit] })).toThrow(/rate/),
);

test('the lint finds a limit for a tool that does not exist', async () => {
  const { content } = layer({ limits: [{ match: { server: 's', tool: 'typo' }, rate: '1/s' }, { rate: '1/s' }] });
  const known = [{ name: 's', isRemote: false, call: ['t'], prompt: [], parameters: new Map() }];
  expect((await lint(content, new KnownNames(known))).map(({ message }) => message)).toEqual([
    expect.stringMatching(/^Limit 1 .*"typo"/),
  ]);
});
