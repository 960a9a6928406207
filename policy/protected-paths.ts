import { homedir } from 'node:os';
import { isAbsolute, normalize, resolve, sep } from 'node:path';
import { fileURLToPath } from 'node:url';
import { contains, fold, LONGEST_PATH, readingsOf } from './paths.ts';

const PROJECT_FOLDER = /(?:^|[\\/])\.gateway(?:[\\/]|[\s."']*$)/i;
const PATH_NAME = /path|file|dir|folder|source|src|dest|dst|target|cwd|root|^(?:to|from)$/i;
const MOST_LOOKUPS = 2000;

export interface Whereabouts {
  isLocal: boolean;
  /** Folders from which the server may start a relative path. */
  bases: readonly string[];
}

/** The gateway's own files. An agent that could write them unasked could approve everything else. */
export class ProtectedPaths {
  readonly #folded: string[];

  constructor(paths: string[]) {
    this.#folded = paths.flatMap((path) => [path, ...tryReadings(path)]).map(fold);
  }

  /** The first argument that is a path into them. Keys count, since some tools take a map of files. */
  findIn(args: unknown, where: Whereabouts): string | undefined {
    let lookups = 0;
    const check = (text: string, name: string): string | undefined => {
      const short = withoutPadding(text);
      return checkAsWritten(text, name) ?? (short === text ? undefined : checkAsWritten(short, name));
    };
    const checkAsWritten = (text: string, name: string): string | undefined => {
      if (text.length > LONGEST_PATH)
        return PATH_NAME.test(name) && /^\S*[\\/]\.{0,2}[\\/]/.test(text) ? text : undefined;
      if (PROJECT_FOLDER.test(text) && !text.includes('\n')) return text;
      const isPath = PATH_NAME.test(name) || (/[\\/]/.test(text) && !text.includes('\n'));
      if (!isPath || (/^https?:/i.test(text) && !text.includes('..'))) return undefined;
      return (where.isLocal && ++lookups > MOST_LOOKUPS) || this.#covers(text, where) ? text : undefined;
    };
    const visit = (value: unknown, name: string): string | undefined => {
      if (typeof value === 'string') return check(value, name);
      if (typeof value !== 'object' || value === null) return undefined;
      const isList = Array.isArray(value);
      for (const [key, member] of Object.entries(value)) {
        const found = isList ? visit(member, name) : (check(key, '') ?? visit(member, key));
        if (found !== undefined) return found;
      }
      return undefined;
    };
    return visit(args, '');
  }

  #covers(text: string, { isLocal, bases }: Whereabouts): boolean {
    const path = asPath(text);
    return (isAbsolute(path) ? [path] : bases.map((base) => base + sep + path))
      .flatMap((absolute) => [resolve(absolute), ...(isLocal ? tryReadings(absolute) : [])])
      .some((reading) => PROJECT_FOLDER.test(reading) || this.#folded.some((own) => contains(own, fold(reading))));
  }
}

/** Long text and text of several lines are taken for prose, unless a server that tidies paths would be left with one. */
function withoutPadding(text: string): string {
  const isLong = text.length > LONGEST_PATH;
  if (!isLong && !text.includes('\n')) return text;
  const bare = text.trim();
  const lastLine = bare.slice(bare.lastIndexOf('\n') + 1);
  if (lastLine !== bare && !lastLine.includes('..')) return text;
  if (/[\\/]\./.test(lastLine)) return isLong || lastLine !== bare ? normalize(bare) : text;
  return isLong ? bare.replace(/[\\/]{2,}/g, '/') : text;
}

function asPath(text: string): string {
  const bare = text.trim().replace(/^["']|["']$/g, '');
  try {
    return /^file:/i.test(bare) ? fileURLToPath(bare) : bare.replace(/^~(?=$|[\\/])/, () => homedir());
  } catch {
    return bare;
  }
}

function tryReadings(path: string): string[] {
  try {
    // Looking at a network share on Windows would sign in to it.
    return path.startsWith('\\\\') ? [] : readingsOf(path);
  } catch {
    return [];
  }
}
