import Database from 'better-sqlite3';
import { UserError } from '../system/error-text.ts';

/**
 * Throws if SQLite itself cannot be loaded. Call it before blaming a file: the addon loads at the first opening, so
 * an install that skipped its build, or a change of Node, fails there as a damaged file would.
 */
export function checkAddon(): void {
  try {
    new Database(':memory:').close();
  } catch {
    throw new UserError(
      `better-sqlite3 is not built for this Node, ${process.version}. Your data is unharmed. Run ` +
        '`npm rebuild --global --allow-scripts=better-sqlite3 better-sqlite3`, or in a clone `npm rebuild better-sqlite3`.',
    );
  }
}
