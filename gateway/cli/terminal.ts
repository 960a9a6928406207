import { once } from 'node:events';
import { promises as readline } from 'node:readline';
import { Writable } from 'node:stream';
import { printable } from '../../system/printable.ts';
import { displayWidth, truncate } from '../../system/text-width.ts';

const COLUMN_GAP = 2;
const MIN_LAST_COLUMN_WIDTH = 20;

/** The command line is invalid. The process exits with code 2. */
export class UsageError extends Error {}

/** Prints data to stdout. */
export function print(text: string): void {
  process.stdout.write(`${printable(text)}\n`);
}

/** The escapes that `printable` adds do not change the JSON's meaning. */
export function printJson(value: unknown): void {
  print(JSON.stringify(value, null, 2));
}

/** Resolves when stdout has taken everything that was printed. */
export function flushed(): Promise<void> {
  return new Promise((resolve, reject) => process.stdout.write('', (error) => (error ? reject(error) : resolve())));
}

/** Prints what `printJson` would for all the items, but holds only one page at a time. */
export async function printJsonArray(pages: AsyncIterable<unknown[]>): Promise<void> {
  let isEmpty = true;
  for await (const page of pages) {
    if (page.length === 0) continue;
    const items = JSON.stringify(page, null, 2).slice('['.length, -'\n]'.length);
    process.stdout.write(printable((isEmpty ? '[' : ',') + items));
    isEmpty = false;
    await flushed();
  }
  print(isEmpty ? '[]' : '\n]');
}

/** Prints a message for the person to stderr. */
export function say(text: string): void {
  process.stderr.write(`${printable(text)}\n`);
}

export function indent(text: string, by = '  '): string {
  return text.replace(/^(?=.)/gm, by);
}

/** Prints aligned columns, one line per row. On a terminal the last column is truncated to fit. */
export function printTable(heads: string[], rows: (string | number | null | undefined)[][]): void {
  const lines = [heads, ...rows].map((row) => row.map((cell) => printable(String(cell ?? '-')).replace(/\s+/g, ' ')));
  const widths = heads
    .slice(0, -1)
    .map((_head, column) => lines.reduce((widest, line) => Math.max(widest, displayWidth(line[column] ?? '')), 0));
  const lastColumnStart = widths.reduce((sum, width) => sum + width + COLUMN_GAP, 0);
  const lastColumnWidth = Math.max((process.stdout.columns || Infinity) - lastColumnStart, MIN_LAST_COLUMN_WIDTH);
  for (const line of lines) {
    const cells = line.map((cell, column) => {
      const width = widths[column];
      if (width === undefined) return truncate(cell.trimEnd(), lastColumnWidth);
      return cell + ' '.repeat(width - displayWidth(cell) + COLUMN_GAP);
    });
    print(cells.join('').trimEnd());
  }
}

export function ago(time: string | null): string | null {
  if (time === null) return null;
  const seconds = Math.max(0, Math.round((Date.now() - Date.parse(time)) / 1000));
  if (seconds < 120) return `${seconds}s ago`;
  if (seconds < 7200) return `${Math.round(seconds / 60)}m ago`;
  return seconds < 172_800 ? `${Math.round(seconds / 3600)}h ago` : `${Math.round(seconds / 86_400)}d ago`;
}

export function isInteractive(): boolean {
  return Boolean(process.stdin.isTTY && process.stderr.isTTY);
}

/** Resolves with undefined if input ends or `signal` fires first. */
export async function prompt(question: string, signal?: AbortSignal): Promise<string | undefined> {
  const lines = readline.createInterface({ input: process.stdin, output: process.stderr });
  lines.on('SIGINT', () => process.kill(process.pid, 'SIGINT'));
  try {
    return await Promise.race([lines.question(question, { signal }), once(lines, 'close').then(() => undefined)]);
  } catch {
    return undefined;
  } finally {
    lines.close();
  }
}

/** Like `prompt`, but what is typed is not shown. */
export async function promptHidden(question: string): Promise<string | undefined> {
  const silent = new Writable({ write: (_chunk, _encoding, done) => done() });
  const lines = readline.createInterface({ input: process.stdin, output: silent, terminal: true });
  process.stderr.write(question);
  try {
    return await Promise.race([lines.question(''), once(lines, 'close').then(() => undefined)]);
  } catch {
    return undefined;
  } finally {
    lines.close();
    say('');
  }
}

export async function confirm(question: string): Promise<boolean> {
  return /^y(?:es)?$/i.test((await prompt(`${question} [y/N] `))?.trim() ?? '');
}

export function untilInterrupted(): AbortSignal {
  const controller = new AbortController();
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) process.once(signal, () => controller.abort());
  return controller.signal;
}
