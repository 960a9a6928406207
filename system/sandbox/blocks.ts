import { accessSync, constants, existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join, relative, resolve } from 'node:path';
import { followLinks } from '../real-path.ts';
import type { FileView } from './file-view.ts';
import { type Grants, isWithin } from './grants.ts';
import { covers, formatHost, parseHostPattern, parseHostPatterns } from './hosts.ts';

/** Something that a sandbox stopped. `kind` is the list that would have to name `target`. */
export interface Block {
  kind: 'read' | 'write' | 'network';
  target: string;
}

const VERBS = { read: 'reading', write: 'writing', network: 'connecting to' };

export function describeBlock({ kind, target }: Block): string {
  return `${VERBS[kind]} ${target}`;
}

export interface BlockContext {
  view: FileView;
  network: Grants['network'];
  /** The program's private home. */
  home: string;
}

const MAX_TEXT_LENGTH = 16_384;
const MAX_CANDIDATES = 20;

const ABSENT = /ENOENT|no such file|not found|does not exist|cannot (?:access|find)|error accessing/i;
const REFUSED = /EACCES|EPERM|EROFS|permission denied|not permitted|read-only file system/i;
const WRITING = /EROFS|read-only file system|\b(?:mkdir|rename|unlink|rmdir|creat(?:e|ing))\b/i;
const PATH = /'(\/[^']{1,1024})'|"(\/[^"]{1,1024})"|(?<![^\s(])(\/[^\s'",:)]{1,1024})/g;
const HOST =
  /\b(?:ECONNREFUSED|ENETUNREACH|EACCES) (\d+(?:\.\d+){3}:\d+)|\b(?:EAI_AGAIN|ENOTFOUND|resolve host:?) ([\w.-]{1,253})/g;

function accountMay(path: string, kind: 'read' | 'write'): boolean {
  try {
    accessSync(path, kind === 'read' ? constants.R_OK : constants.W_OK);
    return true;
  } catch {
    return false;
  }
}

/** A path counts only if the sandbox closes it, and the program could have used it without the sandbox. */
function blockOfPath(mentioned: string, line: string, { view, home }: BlockContext): Block[] {
  // A program looks for the person's files in its private home.
  const isInHome = isWithin(mentioned, home);
  const { path } = followLinks(isInHome ? join(homedir(), relative(home, mentioned)) : mentioned);
  const isRefused = REFUSED.test(line);
  const access = view.accessTo(path);
  const exists = existsSync(path);
  const kind = WRITING.test(line) || (isRefused && (access === 'read' || !exists)) ? 'write' : 'read';
  // The answer for a hidden path must not depend on whether it exists.
  if (view.isHidden(path)) return isInHome ? [] : [{ kind: WRITING.test(line) ? 'write' : 'read', target: path }];
  if (access === 'write' || (access === 'read' && !isRefused) || (isInHome && !exists)) return [];
  if (exists || kind === 'write')
    return accountMay(exists ? path : dirname(path), kind) ? [{ kind, target: path }] : [];
  // The file is absent outside the sandbox too. The program may have wanted to create it in a folder that it cannot see.
  const folder = dirname(path);
  const isUnseen = !isWithin(followLinks(homedir()).path, folder) && accountMay(folder, 'read');
  return isUnseen ? [{ kind, target: folder }] : [];
}

function blockOfHost(mentioned: string, { network }: BlockContext): Block[] {
  const wanted = parseHostPattern(mentioned);
  if (!wanted || network === 'all' || parseHostPatterns(network).some((pattern) => covers(pattern, wanted))) return [];
  return [{ kind: 'network', target: formatHost(wanted) }];
}

/**
 * The kernel does not report what it refused, so this reads the program's own error messages. A program can therefore
 * invent a block, and a person must decide about each.
 */
export function blocksMentionedIn(text: string, context: BlockContext): Block[] {
  const lines = text.slice(0, MAX_TEXT_LENGTH).split('\n');
  const paths = lines
    .filter((line) => ABSENT.test(line) || REFUSED.test(line))
    .flatMap((line) => Array.from(line.matchAll(PATH), (match) => ({ line, path: match[1] ?? match[2] ?? match[3] })));
  const hosts = lines.flatMap((line) => Array.from(line.matchAll(HOST), (match) => match[1] ?? match[2]));
  return [
    ...paths.slice(0, MAX_CANDIDATES).flatMap(({ line, path = '' }) => {
      try {
        return blockOfPath(resolve(path), line, context);
      } catch {
        // The text only looked like a path.
        return [];
      }
    }),
    ...hosts.slice(0, MAX_CANDIDATES).flatMap((host = '') => blockOfHost(host, context)),
  ];
}
