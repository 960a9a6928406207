import { chmodSync, existsSync, mkdirSync, realpathSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, dirname, join, resolve } from 'node:path';
import { digest } from '../system/digest.ts';
import { errorText, UserError } from '../system/error-text.ts';
import type { ProtectedPaths } from '../system/sandbox/file-view.ts';

export const PROJECT_FOLDER = '.gateway';

/** A team's name is also the name of its policy file. */
export const TEAM_NAME = /^\w[\w.-]{0,127}$/;

/** Where one gateway keeps its state and finds its global config. */
export interface Locations {
  home: string;
  servers: string;
  policy: string;
  trust: string;
  env: string;
  database: string;
  vaultKey: string;
  log: string;
  /** Locks and ledgers that matter only while processes run. */
  run: string;
}

export function withHome(path: string): string {
  return /^~(?:$|[\\/])/.test(path) ? join(homedir(), path.slice(1)) : path;
}

export function locate(config?: string, homeSetting = process.env.GATEWAY_HOME): Locations {
  const home = resolve(withHome(homeSetting || join(homedir(), PROJECT_FOLDER)));
  const servers = config ? resolve(withHome(config)) : join(home, 'servers.json');
  return {
    home,
    servers,
    policy: join(dirname(servers), 'policy.json'),
    trust: join(home, 'trust.json'),
    env: join(home, 'env'),
    database: join(home, 'gateway.db'),
    vaultKey: join(home, 'vault.key'),
    log: join(home, 'logs', 'gateway.log'),
    run: join(home, 'run'),
  };
}

/** A name for a folder that is valid on every system, and differs for each `key`. `label` helps a person to find it. */
export function folderName(label: string, key: unknown = label): string {
  return `${label.replace(/[^\w-]/g, '_').slice(0, 40)}-${digest(key).slice(0, 12)}`;
}

/** Holds everything that one member's local servers keep. */
export function userFolder({ home }: Locations, member: string): string {
  return join(home, 'users', folderName(member));
}

/** What no sandbox opens: whoever can read the home or change the config controls the gateway. */
export function protectedPaths({ home, servers }: Locations): ProtectedPaths {
  return { hidden: [home, join(homedir(), PROJECT_FOLDER), servers], readOnly: [dirname(servers)] };
}

export function ensureHome({ home }: Locations): void {
  try {
    mkdirSync(home, { recursive: true, mode: 0o700 });
    const { mode, uid } = statSync(home);
    // A sticky folder such as /tmp is shared by all users, so its permissions are left alone.
    if (mode & 0o077 && !(mode & 0o1000) && uid === process.getuid?.()) chmodSync(home, 0o700);
  } catch (error) {
    throw new UserError(`Cannot use ${home} as the gateway's home: ${errorText(error)}. Set GATEWAY_HOME to another.`);
  }
}

export function realFolder(path: string): string {
  try {
    return realpathSync.native(path);
  } catch {
    return resolve(path);
  }
}

/** Editors often start servers in `/` or the user's home, which says nothing about what the person works on. */
export function implicitWorkspace(folder: string): string | undefined {
  const real = realFolder(folder);
  return dirname(real) === real || real === realFolder(homedir()) ? undefined : real;
}

/** An editor with no folder open passes its variable as empty text, or unexpanded. Neither names a folder. */
export function chooseWorkspace(given: string | undefined): string | undefined {
  if (!given || given === '${workspaceFolder}') return implicitWorkspace('.');
  const folder = realFolder(withHome(given));
  if (statSync(folder, { throwIfNoEntry: false })?.isDirectory()) return folder;
  throw new UserError(`The workspace ${folder} is not a folder.`);
}

export interface Project {
  root: string;
  servers: string;
  policy: string;
  /** The files are in the gateway's home, so they are this user's own and are never committed. */
  isPrivate?: boolean;
}

export function privateProject(root: string, { home }: Locations): Project {
  const folder = join(home, 'projects', folderName(basename(root), root));
  return { root, servers: join(folder, 'servers.json'), policy: join(folder, 'policy.json'), isPrivate: true };
}

/** The folders that may hold a project's files, nearest first: the workspace, and its parents up to the git root. */
export function projectsOf(workspace: string | undefined, locations: Locations): Project[] {
  if (workspace === undefined) return [];
  const roots = [workspace];
  for (let root = workspace; !existsSync(join(root, '.git')); root = dirname(root)) {
    if (dirname(root) === root) {
      roots.length = 1;
      break;
    }
    roots.push(dirname(root));
  }
  const global = [locations.home, dirname(locations.servers), join(homedir(), PROJECT_FOLDER)].map(realFolder);
  return roots
    .filter((root) => !global.includes(realFolder(join(root, PROJECT_FOLDER))))
    .map((root) => ({
      root,
      servers: join(root, PROJECT_FOLDER, 'servers.json'),
      policy: join(root, PROJECT_FOLDER, 'policy.json'),
    }));
}

/** Like `projectsOf`, with the user's private files for each folder before the folder's own. */
export function allProjectsOf(workspace: string | undefined, locations: Locations): Project[] {
  return projectsOf(workspace, locations).flatMap((project) => [privateProject(project.root, locations), project]);
}

export function hasProjectFiles(workspace: string | undefined, locations: Locations): boolean {
  return allProjectsOf(workspace, locations).some(({ servers, policy }) => existsSync(servers) || existsSync(policy));
}
