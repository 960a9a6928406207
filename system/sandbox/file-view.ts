import { existsSync } from 'node:fs';
import { followLinks, type Link } from '../real-path.ts';
import { isWithin, isWithinAny, type PathGrants } from './grants.ts';

export type Access = 'none' | 'read' | 'write';

/** The access to a real path and everything below it, until a deeper rule says otherwise. */
export interface PathRule {
  path: string;
  access: Access;
}

/** Paths that no grant can open. */
export interface ProtectedPaths {
  hidden: string[];
  /** A grant for one of these folders, or for a folder above it, allows only reading there. */
  readOnly: string[];
}

export interface FileViewOptions {
  grants: PathGrants;
  /** Paths that the gateway itself chose. These stay open even inside a hidden folder. */
  own: PathGrants;
  protectedPaths: ProtectedPaths;
}

/** Which files a confined program may read and write. Each system's sandbox is given the same rules. */
export class FileView {
  /** The links that lead to the granted paths. A sandbox with its own file tree has to make them again. */
  readonly links: Link[] = [];
  readonly #grants: PathGrants;
  readonly #own: PathRule[];
  readonly #protected: ProtectedPaths;

  constructor({ grants, own, protectedPaths }: FileViewOptions) {
    const real = (paths: string[]): string[] => paths.map((path) => followLinks(path).path);
    const writable = real([...grants.write, ...own.write]);
    const follow = (paths: string[]): string[] =>
      paths.flatMap((given) => {
        const { path, links } = followLinks(given);
        // The program could have made this link in an earlier run, to get a grant for wherever it points.
        const planted = links.find((link) => isWithinAny(link.path, writable));
        if (planted) return [];
        this.links.push(...links);
        return [path];
      });
    this.#grants = { read: follow(grants.read), write: follow(grants.write) };
    this.#own = (['write', 'read'] as const)
      .flatMap((access) => follow(own[access]).map((path) => ({ path, access })))
      .toSorted((a, b) => b.path.length - a.path.length);
    this.#protected = { hidden: real(protectedPaths.hidden), readOnly: real(protectedPaths.readOnly) };
  }

  /** The rules for the paths that exist, with each folder before what it holds. A path under no rule is closed. */
  get rules(): PathRule[] {
    const { hidden, readOnly } = this.#protected;
    const { read, write } = this.#grants;
    const paths = new Set([...read, ...write, ...hidden, ...readOnly, ...this.#own.map(({ path }) => path)]);
    const rules: PathRule[] = [];
    for (const path of [...paths].toSorted((a, b) => a.length - b.length)) {
      const access = this.accessTo(path);
      const inherited = rules.findLast((rule) => isWithin(path, rule.path))?.access ?? 'none';
      if (access !== inherited && existsSync(path)) rules.push({ path, access });
    }
    return rules;
  }

  /** `path` must be a real path. */
  accessTo(path: string): Access {
    const own = this.#own.find((rule) => isWithin(path, rule.path));
    const isHidden = this.#protected.hidden.some(
      (hidden) => isWithin(path, hidden) && !(own && own.path !== hidden && isWithin(own.path, hidden)),
    );
    if (isHidden) return 'none';
    if (own && (own.access === 'write' || isWithinAny(path, this.#protected.hidden))) return own.access;
    const readOnly = this.#protected.readOnly.filter((folder) => isWithin(path, folder));
    const writeGrants = this.#grants.write.filter((grant) => isWithin(path, grant));
    if (writeGrants.some((grant) => !readOnly.some((folder) => isWithin(folder, grant)))) return 'write';
    return own || writeGrants.length > 0 || isWithinAny(path, this.#grants.read) ? 'read' : 'none';
  }

  isHidden(path: string): boolean {
    return isWithinAny(path, this.#protected.hidden) && this.accessTo(path) === 'none';
  }
}
