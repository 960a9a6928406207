import { expect, test } from 'vitest';
import { mapInSlices } from '../../system/time-slices.ts';

function useUpSlice() {
  for (const end = performance.now() + 5; performance.now() < end;);
}

test('long jobs take turns with each other and with the event loop, and keep their order', async () => {
  let turn = 0;
  let counter = setImmediate(function count() {
    turn++;
    counter = setImmediate(count);
  });
  const job = () => mapInSlices('abc', (letter, at) => (useUpSlice(), { letter, at, turn }));
  const results = await Promise.all([job(), job(), job()]);
  clearImmediate(counter);
  for (const steps of results) expect(steps.map(({ letter, at }) => letter + at)).toEqual(['a0', 'b1', 'c2']);
  expect(new Set(results.flat().map((step) => step.turn)).size).toBe(9);
});

test('a job that fails does not hold up the others', async () => {
  const failing = mapInSlices([1, 2], (step) => {
    useUpSlice();
    if (step === 2) throw new Error('Broken');
  });
  const [failed, done] = await Promise.allSettled([failing, mapInSlices([1, 2], (step) => (useUpSlice(), step))]);
  expect([failed.reason.message, done.value]).toEqual(['Broken', [1, 2]]);
});
