import { homedir } from 'node:os';
import { posix } from 'node:path';

const SCHEME = /^[a-z][a-z\d+.-]+:\/\//i;
const ROOTED = /^(?:\/|[a-z]:\/)/i;

function withSlashes(text: string): string {
  return text.replaceAll('\\', '/');
}

function decoded(text: string): string {
  return text.replace(/(?:%[\da-f]{2})+/gi, (escapes) => Buffer.from(escapes.replaceAll('%', ''), 'hex').toString());
}

/** Without doubled or final slashes, and `.` or `..` segments. */
function tidied(text: string): string {
  const scheme = SCHEME.exec(text)?.[0] ?? '';
  return scheme + posix.normalize(text.slice(scheme.length)).replace(/(?<=.)\/$/s, '');
}

/** What a server may make of text that it takes for a path or a URI. It is lexical, and uses forward slashes. */
export function spellingsOf(text: string, bases: readonly string[]): string[] {
  const bare = withSlashes(text.trim().replace(/^["']|["']$/g, ''));
  const paths = [bare];
  if (SCHEME.test(bare)) paths.push(decoded(bare), decoded(bare.replace(/[?#].*/s, '')));
  else if (/^~(?:\/|$)/.test(bare)) paths.push(withSlashes(homedir()) + bare.slice(1));
  else if (!ROOTED.test(bare)) paths.push(...bases.map((base) => `${withSlashes(base)}/${bare}`));
  const all = paths.flatMap((path) => [path, tidied(path)]);
  return [...new Set(all.flatMap((path) => [path.normalize('NFC'), path.normalize('NFD')]))];
}
