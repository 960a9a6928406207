import { posix } from 'node:path';
import type { Checkout } from './checkout.ts';

const MAX_FILES = 40;
const MAX_LENGTH = 60_000;
const CODE = /```[^]*?```|`[^`\n]*`/g;
const IMPORT = /(?<!\S)@([\w./-]*\w)/g;

/**
 * The files in which the base branch instructs an agent, and those that they import with `@path`. They come from git, and
 * not from the worktree, so that a developer cannot rewrite its reviewer's instructions.
 */
export async function readInstructions(checkout: Checkout, names: RegExp): Promise<string> {
  const files = await checkout.baseFiles();
  const depthOf = (path: string): number => (path.startsWith('.claude/') ? 1.5 : path.split('/').length);
  const waiting = files.filter((path) => names.test(path)).toSorted((a, b) => depthOf(a) - depthOf(b));
  const seen = new Set<string>();
  const leftOut: string[] = [];
  let text = '';
  for (let path = waiting.shift(); path !== undefined; path = waiting.shift()) {
    if (seen.has(path)) continue;
    const content = seen.add(path).size > MAX_FILES ? undefined : await checkout.baseFile(path);
    if (content === undefined || text.length + content.length > MAX_LENGTH) {
      leftOut.push(path);
      continue;
    }
    text += `### ${path}\n\n${content.trim()}\n\n`;
    const folder = posix.dirname(path);
    const imports = Array.from(content.replace(CODE, '').matchAll(IMPORT), ([, name = '']) => posix.join(folder, name));
    waiting.unshift(...imports.filter((imported) => files.includes(imported)));
  }
  return (
    text + (leftOut.length > 0 ? `Read these too, if they concern your work: ${leftOut.slice(0, 200).join(', ')}` : '')
  );
}
