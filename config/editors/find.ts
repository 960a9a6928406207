import { existsSync, statSync } from 'node:fs';
import { basename, join, normalize, sep } from 'node:path';
import {
  implicitWorkspace,
  type Locations,
  privateProject,
  type Project,
  projectsOf,
  realFolder,
} from '../locations.ts';
import { BrokenFile, startOf } from '../problems.ts';
import type { Editor, Restrictions } from './editor.ts';
import { readContent } from './formats.ts';
import { isTable, type Table, tableAt, valueAt } from './values.ts';

const MAX_ENTRIES = 500;

/** A server in an editor's file. */
export interface FoundServer {
  editor: Editor;
  file: string;
  content: Table;
  path: string[];
  name: string;
  raw: unknown;
  /** Absent for a server that applies to all of the user's projects. */
  project: Project | undefined;
  /** The file is part of a repository, so anyone may have written it. */
  isShared: boolean;
  restrictions: Restrictions;
  /** For a server that applies to all projects, the further restrictions that some of them have. */
  inProjects: { project: Project; restrictions: Restrictions }[];
}

export interface Search {
  found: FoundServer[];
  faults: string[];
  /** Places that have servers which were not read, each with what to do. */
  notes: string[];
}

interface Source {
  file: string;
  project?: Project;
  table?: string[];
  isShared: boolean;
}

function holdsServers(table: unknown): boolean {
  const isEntry = (value: unknown): boolean =>
    ['command', 'url', 'serverUrl', 'httpUrl'].some((key) => valueAt(value, [key]) !== undefined);
  return isTable(table) && Object.values(table).some(isEntry);
}

/** Returns what `inProject` adds to `everywhere`, or undefined if it adds nothing. */
function addedTo(everywhere: Restrictions, inProject: Restrictions): Restrictions | undefined {
  const rejected =
    inProject.isDisabled && !everywhere.isDisabled
      ? ['*']
      : (inProject.rejected ?? []).filter((tool) => !everywhere.rejected?.includes(tool));
  const isSameList = JSON.stringify(inProject.onlyTools) === JSON.stringify(everywhere.onlyTools);
  const onlyTools = isSameList ? undefined : inProject.onlyTools;
  const keepReason = inProject.keepReason === everywhere.keepReason ? undefined : inProject.keepReason;
  return rejected.length > 0 || onlyTools || keepReason ? { rejected, onlyTools, keepReason } : undefined;
}

class Finder {
  readonly faults = new Set<string>();
  readonly notes = new Set<string>();
  readonly #contents = new Map<string, Table>();
  readonly #projects: Project[];

  constructor(
    workspace: string | undefined,
    private readonly locations: Locations,
  ) {
    this.#projects = projectsOf(workspace, locations);
  }

  readonly #read = (file: string): Table => {
    if (!this.#contents.has(file)) this.#contents.set(file, readContent(file));
    return this.#contents.get(file) as Table;
  };

  #attempt<T>(work: () => T): T | undefined {
    try {
      return work();
    } catch (error) {
      if (!(error instanceof BrokenFile)) throw error;
      this.faults.add(error.message);
      return undefined;
    }
  }

  serversOf(editor: Editor): FoundServer[] {
    const known = (this.#attempt(() => editor.knownProjects?.(this.#read)) ?? []).filter(
      (folder) => existsSync(folder) && statSync(folder).isDirectory(),
    );
    // On Windows, an editor may write a folder with forward slashes.
    const folders = [...new Set([...this.#projects.map(({ root }) => root), ...known.map(normalize)])];
    this.#noteUnread(editor, known);
    return this.#sourcesOf(editor, folders)
      .filter(({ file }) => existsSync(file))
      .flatMap((source) => this.#attempt(() => this.#entriesOf(editor, source, folders)) ?? []);
  }

  #sourcesOf(editor: Editor, folders: string[]): Source[] {
    const own = editor.userFiles().map((file) => ({ file, isShared: false }));
    const inOwnFile = folders.flatMap((folder) => {
      const table = editor.privateTable?.(folder);
      const project = privateProject(realFolder(folder), this.locations);
      return table ? own.map((source) => ({ ...source, project, table })) : [];
    });
    const inProjects = this.#projects.flatMap((project) => [
      ...editor.projectFiles.map((name) => ({ file: join(project.root, name), project, isShared: true })),
      // A repository can commit such a file too, so its entries need trust like any other of the project's.
      ...(editor.localFiles ?? []).map((name) => ({
        file: join(project.root, name),
        project: privateProject(project.root, this.locations),
        isShared: true,
      })),
    ]);
    return [...own, ...inProjects, ...inOwnFile];
  }

  /** Another project's files are only named, because a person has to review them there. */
  #noteUnread(editor: Editor, known: string[]): void {
    const has = (file: string, path: (content: Table) => string[]): boolean => {
      try {
        return holdsServers(valueAt(this.#read(file), path(this.#read(file))));
      } catch (error) {
        if (error instanceof BrokenFile) return false;
        throw error;
      }
    };
    for (const root of known.flatMap((folder) => implicitWorkspace(folder) ?? [])) {
      const isHere = this.#projects.some((project) => project.root === root);
      if (isHere || existsSync(join(root, '.gateway', 'servers.json'))) continue;
      if (editor.projectFiles.some((name) => has(join(root, name), (content) => editor.table(content))))
        this.notes.add(`The project ${root} has servers of its own. Run \`gateway import\` there.`);
    }
    for (const { file, table } of editor.unreadFiles?.() ?? []) {
      if (has(file, () => table))
        this.notes.add(
          `${file} has servers that are not read. Copy them to ${editor.userFiles()[0]}, and import again.`,
        );
    }
  }

  /** The editor does not run servers that are outside its own key, so importing them would switch them on. */
  #noteMisplaced(editor: Editor, file: string, content: Table, path: string[]): void {
    const wanted = path.join('.');
    const key = ['mcpServers', 'servers', 'mcp_servers'].find((one) => one !== wanted && holdsServers(content[one]));
    if (key === undefined && !(/mcp|claude_desktop/.test(basename(file)) && holdsServers(content))) return;
    this.notes.add(
      `${file} has servers ${key ? `under "${key}"` : 'at its top level'}, where ${editor.title} does not look. ` +
        `Move them inside "${wanted}", and import again.`,
    );
  }

  #entriesOf(editor: Editor, { file, project, table, isShared }: Source, folders: string[]): FoundServer[] {
    const fail = (message: string): never => {
      throw BrokenFile.at(startOf(file), message);
    };
    if (isShared && project && !realFolder(file).startsWith(project.root + sep))
      fail('It is a link that leaves the project, so it is not read.');
    const content = this.#read(file);
    const path = table ?? editor.table(content);
    if (!table) this.#noteMisplaced(editor, file, content, path);
    if (!isTable(valueAt(content, path) ?? {})) fail(`"${path.join('.')}" must hold servers by name.`);
    const servers = tableAt(content, path);
    if (Object.keys(servers).length > MAX_ENTRIES) fail(`It has more than ${MAX_ENTRIES} servers.`);
    return Object.entries(servers).map(([name, raw]) => {
      const restrictionsIn = (root: string | undefined): Restrictions =>
        editor.restrictions?.(name, { raw, root, isShared, read: this.#read }) ?? {};
      const restrictions = restrictionsIn(project?.root);
      const inProjects = project
        ? []
        : folders.flatMap((folder) => this.#inProject(folder, restrictions, restrictionsIn));
      return { editor, file, content, path: [...path, name], name, raw, project, isShared, restrictions, inProjects };
    });
  }

  #inProject(
    folder: string,
    everywhere: Restrictions,
    restrictionsIn: (root: string) => Restrictions,
  ): FoundServer['inProjects'] {
    const unreadable = { keepReason: 'Its rules cannot be read.' };
    const restrictions = addedTo(everywhere, this.#attempt(() => restrictionsIn(folder)) ?? unreadable);
    if (!restrictions) return [];
    const project = privateProject(realFolder(folder), this.locations);
    // The home folder is never a workspace, so a rule for it would have no effect in the gateway.
    if (implicitWorkspace(folder) !== undefined) return [{ project, restrictions }];
    return [{ project, restrictions: { keepReason: 'It has rules for this folder, which cannot be a project.' } }];
  }
}

/** The user's own servers come first. A file that cannot be read is reported, and the other files are still read. */
export function findServers(editors: Editor[], workspace: string | undefined, locations: Locations): Search {
  const finder = new Finder(workspace, locations);
  const order = ({ project }: FoundServer): number => (project ? (project.isPrivate ? 2 : 1) : 0);
  const found = editors.flatMap((editor) => finder.serversOf(editor)).toSorted((a, b) => order(a) - order(b));
  return { found, faults: [...finder.faults], notes: [...finder.notes] };
}
