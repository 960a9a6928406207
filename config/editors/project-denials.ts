import { sep } from 'node:path';
import { UserError } from '../../system/error-text.ts';
import { type Locations, projectsOf } from '../locations.ts';
import { RESERVED_NAME } from '../servers-schema.ts';
import type { Editor, ReadFile, Restrictions } from './editor.ts';
import { readContent } from './formats.ts';
import { EDITORS } from './known.ts';
import { nameOf } from './placement.ts';
import { readRecord } from './record.ts';
import { covers } from './tool-patterns.ts';

/**
 * Reads what a project's own files deny an editor, for the servers that `install` moved into the combined list. Such a rule
 * names the server's old entry, so the editor no longer applies it.
 */

/** Returns the root of the project that denies a tool, if one does. */
export type ProjectDenials = (server: string, tool: string) => string | undefined;

/** Reads each file once, and none outside the project. An editor applies no rule from a file that it cannot parse. */
function readerOf(root: string): ReadFile {
  const contents = new Map<string, ReturnType<ReadFile>>();
  return (file) => {
    try {
      if (file.startsWith(root + sep) && !contents.has(file)) contents.set(file, readContent(file));
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
    }
    return contents.get(file) ?? {};
  };
}

function denies({ rejected = [], onlyTools }: Restrictions, tool: string): boolean {
  // Editors match their rules after they replace a `.` or `/` in a tool's name with `_`.
  const matches = (pattern: string): boolean => covers(pattern, tool) || covers(pattern, tool.replace(/[./]/g, '_'));
  return rejected.some(matches) || (onlyTools !== undefined && !onlyTools.some(matches));
}

export function projectDenials(editorId: string, workspace: string, locations: Locations): ProjectDenials {
  const editor = EDITORS.find(({ id }) => id === editorId) as Editor;
  const roots = projectsOf(workspace, locations).map(({ root }) => root);
  const moved = (readRecord(locations).setups[editorId]?.moved ?? []).filter(
    ({ keepsName, root }) => !keepsName && (root === undefined || roots.includes(root)),
  );
  const found = (moved.length > 0 ? roots : []).flatMap((root) => {
    const context = { raw: undefined, root, isShared: false, read: readerOf(root) };
    // A rule for all MCP tools covers the gateway's entry too, so the editor still applies it, with its exceptions.
    if (editor.restrictions?.(RESERVED_NAME, context).rejected?.includes('*')) return [];
    return moved.map((entry) => ({ root, entry, restrictions: editor.restrictions?.(nameOf(entry), context) ?? {} }));
  });
  return (server, tool) =>
    found.find(({ entry, restrictions }) => entry.server === server && denies(restrictions, tool))?.root;
}
