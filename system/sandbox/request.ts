import { existsSync, mkdirSync } from 'node:fs';
import { createRequire } from 'node:module';
import { homedir } from 'node:os';
import { dirname, extname, join, relative } from 'node:path';
import { accountTempFolder } from '../account.ts';
import { childEnvironment, type Environment } from '../environment.ts';
import { UserError } from '../error-text.ts';
import { ENTRY } from '../product.ts';
import { followLinks, type Link } from '../real-path.ts';
import { FileView, type ProtectedPaths } from './file-view.ts';
import { type Grants, isWithin, isWithinAny, type PathGrants } from './grants.ts';
import { koffiPath } from './mechanism.ts';
import { installationOf, packageOf, programPaths, scriptOf } from './program-paths.ts';
import { systemPaths } from './system-paths.ts';

/** A program to confine, and what it may reach. */
export interface SandboxRequest {
  /** The program's absolute path. */
  file: string;
  args: readonly string[];
  cwd: string;
  /** The program's own variables. */
  env: Record<string, string>;
  /** The caller's environment, from which the program gets only a safe base. */
  inherited: Environment;
  grants: Grants;
  /** Folders that stay open even inside a hidden one. */
  ownFolders: PathGrants;
  protectedPaths: ProtectedPaths;
  /** The program's private home. It is made if it is missing. */
  home: string;
}

/** These would lead to the person's own folders and desktop. */
const PERSONAL_VARIABLE = /^(?:XDG_\w+_HOME|XDG_RUNTIME_DIR|DISPLAY|WAYLAND_DISPLAY)$/;
const CERTIFICATE_VARIABLES = [
  'NODE_EXTRA_CA_CERTS',
  'SSL_CERT_FILE',
  'SSL_CERT_DIR',
  'REQUESTS_CA_BUNDLE',
  'CURL_CA_BUNDLE',
];

export function environmentFor({ env, inherited, home }: SandboxRequest, temp: string): Record<string, string> {
  const base = Object.fromEntries(Object.entries(inherited).filter(([name]) => !PERSONAL_VARIABLE.test(name)));
  return childEnvironment(base, { HOME: home, TMPDIR: temp, TMP: temp, TEMP: temp, ...env });
}

/** What `enter.ts` and `fetch-through-proxy.ts` need in order to run. */
function helperPaths(): string[] {
  const libraries = [koffiPath(), createRequire(import.meta.url).resolve('undici')];
  return [process.execPath, ...installationOf(process.execPath), dirname(ENTRY), ...libraries.flatMap(packageOf)];
}

/** A sandbox can open only a path that exists. */
function makeWritablePaths(paths: string[], view: FileView): void {
  for (const path of paths) {
    if (existsSync(path) || view.accessTo(followLinks(path).path) !== 'write') continue;
    if (extname(path)) throw new UserError(`The sandbox's ${path} does not exist. Create it, or grant its folder.`);
    mkdirSync(path, { recursive: true });
  }
}

export function viewFor(request: SandboxRequest, temp: string, searchPath: string): FileView {
  const { file, args, cwd, inherited, grants, ownFolders, protectedPaths, home } = request;
  mkdirSync(home, { recursive: true, mode: 0o700 });
  const ownWrite = [home, temp, ...ownFolders.write];
  const writable = [...grants.write, ...ownWrite].map((path) => followLinks(path).path);
  const script = scriptOf(file, args, cwd);
  const files = script ? [file, script] : [file];
  const helpers = helperPaths();
  const read = [
    ...systemPaths(),
    ...helpers,
    ...files.flatMap((one) => programPaths(one, { cwd, path: searchPath }, writable)),
    ...CERTIFICATE_VARIABLES.flatMap((name) => (inherited[name]?.startsWith('/') ? [inherited[name]] : [])),
    ...grants.read,
  ];
  const view = new FileView({
    grants: { read, write: grants.write },
    // The program's own file may be in a hidden folder, but nothing beside it is opened there.
    own: { read: [...ownFolders.read, ...files.filter((one) => !isWithinAny(one, writable))], write: ownWrite },
    protectedPaths: {
      hidden: [...protectedPaths.hidden, accountTempFolder()],
      // A program that could change the gateway's own code would be out of its sandbox at the next start.
      readOnly: [...protectedPaths.readOnly, ...helpers],
    },
  });
  makeWritablePaths(grants.write, view);
  return view;
}

/** With these links, a program finds a granted `~/.aws` where it looks for it, in its own home. */
export function homeLinksFor({ grants, home }: SandboxRequest, view: FileView): Link[] {
  const paths = [...grants.read, ...grants.write].filter((path) => path !== homedir() && isWithin(path, homedir()));
  return paths
    .filter((path) => existsSync(path) && view.accessTo(followLinks(path).path) !== 'none')
    .filter((path) => !paths.some((other) => other !== path && isWithin(path, other)))
    .map((target) => ({ path: join(home, relative(homedir(), target)), target }));
}
