import { executionAsyncResource } from 'node:async_hooks';

const kept: object[] = [];

/**
 * A collection in an idle process finds no record of `process.nextTick` alive, and drops their shape. From then on V8
 * builds each one slowly, and Node makes several for every request. Keeping one keeps the shape.
 */
export function keepTicksFast(): void {
  process.nextTick(() => kept.push(executionAsyncResource()));
}
