import { existsSync } from 'node:fs';
import type Database from 'better-sqlite3';
import { openDatabase } from '../../store/addon.ts';
import { errorText } from '../../system/error-text.ts';
import { BrokenFile, startOf } from '../problems.ts';
import type { Table } from './values.ts';

/** The database also holds sign-ins and chats, so only the rows about MCP switches are selected. */
const SWITCHES = `SELECT key, CAST(value AS TEXT) AS value FROM ItemTable
  WHERE key IN ('mcp.enablement', 'chat/selectedTools', 'cursor/disabledMcpServers', 'cursor/disabledGlobalMcpServers')
     OR key LIKE '%persistentStorage.applicationUser'`;

/** Reads the switches from a `state.vscdb` of VS Code or Cursor. Returns an empty table if there is no such file. */
export function readStateDatabase(file: string): Table {
  if (!existsSync(file)) return {};
  let database: Database.Database | undefined;
  try {
    database = openDatabase(file, { readonly: true });
    const rows = database.prepare<[], { key: string; value: string }>(SWITCHES).all();
    return Object.fromEntries(rows.map(({ key, value }) => [key, JSON.parse(value)]));
  } catch (error) {
    // A JSON error quotes the text around the fault.
    const cause = error instanceof SyntaxError ? 'a value is not JSON' : errorText(error);
    throw BrokenFile.at(
      startOf(file),
      `Cannot read which servers and tools are switched off: ${cause}. Close the editor, and run this again.`,
    );
  } finally {
    database?.close();
  }
}
