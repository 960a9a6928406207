import { homedir } from 'node:os';
import { isAbsolute, normalize, resolve, sep } from 'node:path';
import { PATH_ARGUMENT, pathOfFileUri, withSlashes } from './path-text.ts';
import { MAX_PATH_LENGTH, mayContain, namesIn, readingsOf } from './paths.ts';
import { windowsSpellings } from './windows-paths.ts';

/**
 * Matches `.gateway` and its Windows spellings: after a drive, with trailing dots and spaces, with a stream, and as a
 * short name.
 */
const PROJECT_FOLDER =
  /(?:^(?:[a-z]:)?|[\\/])(?:\.gateway|gatewa~\d|gatew~\d\d|ga[\da-f]{4}~\d)(?:[. ]*(?::[^\\/\s]*)?[\\/]|(?::[^\\/\s]+)?[\s."']*$)/i;

/** A tool with one of these words in its name changes or copies all that a folder holds. */
const WHOLE_FOLDER_VERB =
  /(?:^|[^a-z])(?:move|mv|rename|delete|del|remove|rm|rmdir|rmtree|unlink|trash|erase|copy|cp|sync|rsync|chmod|chown|zip|unzip|tar|archive|compress|extract)(?:$|[^a-z])/;
/** A tool that can do several operations usually takes the operation's name in one of these arguments. */
const OPERATION_ARGUMENTS = ['operation', 'op', 'action'];

const MAX_LOOKUPS = 2000;

export interface PathContext {
  isLocal: boolean;
  /** The folders against which the server may resolve a relative path. */
  bases: readonly string[];
  /** The server's `${userData}`. It is inside the gateway's home, but holds only that server's own files. */
  userData?: string | undefined;
}

/** Detects paths to the gateway's own files. An agent that could write them without asking could approve anything. */
export class ProtectedPaths {
  readonly #own: { path: string; names: string[] }[];

  constructor(paths: string[]) {
    const readings = paths.flatMap((path) => [path, ...tryReadings(path)]).map(withSlashes);
    const spellings = new Set(readings.flatMap((path) => [path, ...windowsSpellings(path)]));
    this.#own = [...spellings].map((path) => ({ path, names: namesIn(path) }));
  }

  /**
   * Returns the first argument that is a protected path. If the tool moves, copies or removes folders, a parent folder
   * counts too. Keys are checked as well as values, because some tools take a map of files.
   */
  findIn(args: unknown, where: PathContext, tool: string): string | undefined {
    let actsOnFolders: boolean | undefined;
    const guardsParents = (): boolean => (actsOnFolders ??= where.isLocal && actsOnWholeFolders(tool, args));
    let lookups = 0;
    const check = (text: string, name: string): string | undefined => {
      const short = withoutPadding(text);
      const found = checkAsWritten(text, name) ?? (short === text ? undefined : checkAsWritten(short, name));
      return found !== undefined && lookups <= MAX_LOOKUPS && isInUserData(text, where) ? undefined : found;
    };
    const checkAsWritten = (text: string, name: string): string | undefined => {
      if (text.length > MAX_PATH_LENGTH)
        return PATH_ARGUMENT.test(name) && /^\S*[\\/]\.{0,2}[\\/]/.test(text) ? text : undefined;
      if (PROJECT_FOLDER.test(text) && !text.includes('\n')) return text;
      const isPath = PATH_ARGUMENT.test(name) || (/[\\/]/.test(text) && !text.includes('\n'));
      if (!isPath || (/^https?:/i.test(text) && !text.includes('..'))) return undefined;
      if (where.isLocal && ++lookups > MAX_LOOKUPS) return text;
      const orParent = PATH_ARGUMENT.test(name) && text !== '' && guardsParents();
      return this.#covers(text, where, orParent) ? text : undefined;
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

  #covers(text: string, { isLocal, bases }: PathContext, orParent: boolean): boolean {
    const path = asPath(text);
    const written = isAbsolute(path) ? [path] : bases.map((base) => base + sep + path);
    const absolutes = new Set(written.flatMap((one) => [one, ...windowsSpellings(withSlashes(one))]));
    const readings = [...absolutes].flatMap((one) => [resolve(one), ...(isLocal ? tryReadings(one) : [])]);
    if (readings.some((reading) => PROJECT_FOLDER.test(reading))) return true;
    const names = readings.map(namesIn);
    // A Windows path's starting folder may be unknown, so try each start from which it could reach a protected path.
    const rooted = /^(?:[a-z]:|[\\/])/i.test(path) ? [withSlashes(path)] : written.map(withSlashes);
    return this.#own.some((own) =>
      [...names, ...rooted.flatMap((one) => windowsSpellings(one, own.path)).map(namesIn)].some(
        (file) => mayContain(own.names, file) || (orParent && mayContain(file, own.names)),
      ),
    );
  }
}

/** Only a plain path counts, and only if no link leads it out of the folder. */
function isInUserData(text: string, { userData, bases }: PathContext): boolean {
  if (userData === undefined) return false;
  const isWhole = text === userData || text.startsWith(userData + sep);
  const rest = isWhole ? text.slice(userData.length + 1) : text;
  if (isAbsolute(rest) || /\.\.|[~%$:\n]/.test(rest) || PROJECT_FOLDER.test(rest) || text.length > MAX_PATH_LENGTH)
    return false;
  const folders = [userData, ...tryReadings(userData)];
  const paths = isWhole ? [text] : bases.map((base) => base + sep + text);
  return (
    paths.length > 0 &&
    paths
      .flatMap((path) => [resolve(path), ...tryReadings(path)])
      .every((path) => folders.some((folder) => (path + sep).startsWith(folder + sep)))
  );
}

function actsOnWholeFolders(tool: string, args: unknown): boolean {
  const operations = OPERATION_ARGUMENTS.map((key) => (args as Record<string, unknown> | null | undefined)?.[key]);
  return [tool, ...operations].some(
    (name) =>
      typeof name === 'string' &&
      WHOLE_FOLDER_VERB.test(
        name
          .slice(0, 200)
          .replace(/(?<=[a-z])(?=[A-Z])/g, '_')
          .toLowerCase(),
      ),
  );
}

/**
 * Long or multi-line text counts as prose, so a path could be padded to look like prose. This returns the path that a
 * server would get by trimming and normalising such text.
 */
function withoutPadding(text: string): string {
  const isLong = text.length > MAX_PATH_LENGTH;
  if (!isLong && !text.includes('\n')) return text;
  const bare = text.trim();
  const lastLine = bare.slice(bare.lastIndexOf('\n') + 1);
  if (lastLine !== bare && !lastLine.includes('..')) return text;
  if (/[\\/]\./.test(lastLine)) return isLong || lastLine !== bare ? normalize(bare) : text;
  return isLong ? bare.replace(/[\\/]{2,}/g, '/') : text;
}

function asPath(text: string): string {
  const bare = text.trim().replace(/^["']|["']$/g, '');
  return pathOfFileUri(bare) ?? bare.replace(/^~(?=$|[\\/])/, () => homedir());
}

function tryReadings(path: string): string[] {
  try {
    // On Windows, reading a network share's metadata would send the user's credentials to that host.
    return process.platform === 'win32' && /^[\\/]{2}/.test(path) ? [] : readingsOf(path);
  } catch {
    return [];
  }
}
