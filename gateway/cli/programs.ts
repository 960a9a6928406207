import type * as Modes from '../app/modes.ts';
import { runProgram } from './run-program.ts';

/** The root of the bundle. Each command's code is evaluated only when it is imported. */

export async function gateway(): Promise<never> {
  const { createProgram } = await import('./program.ts');
  return runProgram(createProgram(), ['stdio', 'serve', 'background']);
}

export async function colony(): Promise<never> {
  const { createProgram } = await import('./colony/program.ts');
  return runProgram(createProgram(), ['mcp']);
}

/** For a link that has to run a gateway in its own process. */
export function modes(): Promise<typeof Modes> {
  return import('../app/modes.ts');
}
