import { executionAsyncResource } from 'node:async_hooks';
import { setFlagsFromString } from 'node:v8';

/** Two habits of V8 that would slow a long-lived process for good. */

const kept: object[] = [];

/**
 * A collection in an idle process finds no record of `process.nextTick` alive, and drops their shape. From then on V8
 * builds each one slowly, and Node makes several for every request. Keeping one keeps the shape.
 */
export function keepTicksFast(): void {
  process.nextTick(() => kept.push(executionAsyncResource()));
}

/**
 * Where a line's objects have lasted, as they do while catalogs are read, V8 makes its later ones old at once. Calls run
 * through the same lines, and each such object would keep its finished call alive through the minor collections.
 *
 * Bytecode is valid only under the flags that it was made with, so call this late, when the code is loaded.
 */
export function stopPretenuring(): void {
  setFlagsFromString('--no-allocation-site-pretenuring');
}
