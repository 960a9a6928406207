import { join } from 'node:path';
import { ROOT } from './sandbox.ts';
import { fake } from './servers.ts';

/** The fake server with one of the behaviours that the relay's tests use. Each behaviour's file lists its tools. */

const withBehaviour = (name) => (box, options) =>
  fake(box, { extend: join(ROOT, 'test/support/behaviours', `${name}.js`), ...options });

export const verbatimServer = withBehaviour('verbatim');
export const askingServer = withBehaviour('asking');
export const resourceServer = withBehaviour('resources');
export const numericCursorServer = withBehaviour('numeric-cursors');
