import { sep } from 'node:path';

/** Absolute paths of files or folders. What may be written may also be read. */
export interface PathGrants {
  read: string[];
  write: string[];
}

/** What a confined program may reach, besides the system's programs, its own package, its home and its temp folder. */
export interface Grants extends PathGrants {
  /** Host patterns, or `all` for the machine's whole network. */
  network: string[] | 'all';
}

/** Whether `path` is `folder` or is inside it. This compares only the text of two absolute, normalised paths. */
export function isWithin(path: string, folder: string): boolean {
  return (
    path.startsWith(folder) && (path.length === folder.length || folder.endsWith(sep) || path[folder.length] === sep)
  );
}

export function isWithinAny(path: string, folders: readonly string[]): boolean {
  return folders.some((folder) => isWithin(path, folder));
}
