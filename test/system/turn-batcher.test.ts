import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { TurnBatcher } from '../../system/turn-batcher.ts';

test('a lone message is written at once, and messages under load in batches', async () => {
  const writes = [];
  let queued = 0;
  const batcher = new TurnBatcher(() => {
    if (queued > 0) writes.push(queued);
    queued = 0;
  });
  /** Gives the sizes of the writes during a turn with this many messages, and of those at its end. */
  async function turn(messages) {
    for (let sent = 0; sent < messages; sent++) {
      queued++;
      batcher.added();
    }
    const during = writes.splice(0);
    await nextTurn();
    return [during, writes.splice(0)];
  }
  expect(await turn(1)).toEqual([[1], []]);
  expect(await turn(5)).toEqual([[1], [4]]);
  expect(await turn(35)).toEqual([[16, 16], [3]]);
  expect(await turn(1)).toEqual([[], [1]]);
  expect(await turn(1)).toEqual([[1], []]);
});
