import { appendFileSync, mkdirSync, renameSync, statSync } from 'node:fs';
import { dirname } from 'node:path';
import { type Logger, pino } from 'pino';
import { UserError } from './error-text.ts';
import type { Secrets } from './secrets.ts';

export type Log = Logger;

export interface LogOptions {
  file: string;
  level: string;
  /** The size at which the file is renamed to `<file>.1`, replacing the one before. */
  maxBytes: () => number;
  toStderr: boolean;
  secrets: Secrets;
}

const LEVELS = ['trace', 'debug', 'info', 'warn', 'error', 'fatal', 'silent'];

/** An editor may never read our stderr. Past this backlog, lines go to the file only. */
const STDERR_BACKLOG = 1024 * 1024;

export function createLog({ file, level, maxBytes, toStderr, secrets }: LogOptions): Log {
  if (!LEVELS.includes(level)) throw new UserError(`"${level}" is not a log level. Use one of: ${LEVELS.join(', ')}.`);
  const write = (entry: string): void => {
    const line = `${JSON.stringify(secrets.redactAll(JSON.parse(entry)))}\n`;
    if (toStderr && process.stderr.writableLength < STDERR_BACKLOG) process.stderr.write(line);
    try {
      // Several processes may share the file, so its size is read rather than counted.
      const size = statSync(file, { throwIfNoEntry: false })?.size;
      if (size === undefined) mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
      else if (size + Buffer.byteLength(line) > maxBytes()) renameSync(file, `${file}.1`);
      appendFileSync(file, line, { mode: 0o600 });
    } catch {
      // A full disk must not fail a call.
    }
  };
  return pino({ level, base: { pid: process.pid }, timestamp: pino.stdTimeFunctions.isoTime }, { write });
}
