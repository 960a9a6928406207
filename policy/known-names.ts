import { mapInSlices } from '../system/time-slices.ts';
import type { Kind } from './file.ts';
import { CandidateIndex, fragmentsIn, fragmentsRequiredBy } from './glob-index.ts';
import { compileGlob } from './glob.ts';

/** A configured server. Its lists are absent until it has been discovered. */
export interface KnownServer {
  name: string;
  isRemote: boolean;
  call: string[] | undefined;
  prompt: string[] | undefined;
  /** The arguments of each tool whose schema names them. */
  parameters: ReadonlyMap<string, string[]>;
}

/** The servers that a rule's `server` matches, and their tools or prompts. */
export interface Scope {
  /** The patterns that match no server. */
  absent: string[];
  /** Whether there are servers, and all their names are known. */
  isListed: boolean;
  /** Whether a name matches the pattern, on a server that passes the test. */
  some(pattern: string, test?: (server: KnownServer, name: string) => boolean): boolean;
  /** A remote server that has, or may have, a name that matches one of the patterns. */
  remoteWith(patterns: string[]): KnownServer | undefined;
}

/** The configured servers and what they list, indexed for the lint. Many rules share a scope, so each is built once. */
export class KnownNames {
  readonly #scopes = new Map<string, Promise<Scope>>();
  readonly #index: Promise<CandidateIndex<KnownServer>>;

  constructor(servers: KnownServer[]) {
    this.#index = CandidateIndex.of(servers, ({ name }) => fragmentsIn(name));
  }

  scope(kind: Kind, server: string | string[] | undefined): Promise<Scope> {
    const key = JSON.stringify([kind, server]);
    const scope = this.#scopes.get(key) ?? this.#build(kind, server);
    this.#scopes.set(key, scope);
    return scope;
  }

  async #build(kind: Kind, written: string | string[] | undefined): Promise<Scope> {
    const serverIndex = await this.#index;
    const matching = (pattern: string): KnownServer[] => {
      const matches = compileGlob(pattern);
      return serverIndex.candidates(fragmentsRequiredBy(pattern)).filter(({ name }) => matches(name));
    };
    const servers = [...new Set([written ?? '*'].flat().flatMap(matching))];
    const listOf = (server: KnownServer): string[] | undefined => (kind === 'read' ? undefined : server[kind]);
    const owners = new Map<string, KnownServer[]>();
    await mapInSlices(servers, (server) => {
      for (const name of listOf(server) ?? []) if (!owners.get(name)?.push(server)) owners.set(name, [server]);
    });
    const names = await CandidateIndex.of([...owners.keys()], fragmentsIn);
    const find = (pattern: string, test: (server: KnownServer, name: string) => boolean): KnownServer | undefined => {
      const matches = compileGlob(pattern);
      for (const name of names.candidates(fragmentsRequiredBy(pattern))) {
        const found = matches(name) && owners.get(name)?.find((server) => test(server, name));
        if (found) return found;
      }
      return undefined;
    };
    const unlistedRemote = servers.find((server) => server.isRemote && !listOf(server));
    return {
      absent: [written ?? []].flat().filter((pattern) => matching(pattern).length === 0),
      isListed: servers.length > 0 && servers.every(listOf),
      some: (pattern, test = () => true) => find(pattern, test) !== undefined,
      remoteWith: (patterns) =>
        patterns.map((pattern) => find(pattern, ({ isRemote }) => isRemote)).find(Boolean) ?? unlistedRemote,
    };
  }
}
