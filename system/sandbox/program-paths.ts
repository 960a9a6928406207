import { existsSync, statSync } from 'node:fs';
import { homedir, tmpdir } from 'node:os';
import { basename, dirname, join, resolve } from 'node:path';
import { findInterpreter, type SearchPlaces } from '../command-diagnosis.ts';
import { followLinks } from '../real-path.ts';
import { isWithin, isWithinAny } from './grants.ts';
import { publicPartsOf } from './system-paths.ts';

const SCRIPT = /\.(?:[cm]?[jt]s|py|rb|php|sh|jar|dll)$/;
const INTERPRETER = /^(?:node(?:js)?|deno|bun|tsx|ts-node|python[\d.]*|uv|ruby|php|(?:ba|da|z)?sh|java|dotnet)$/;
const MANIFESTS = ['package.json', 'pyproject.toml'];

/** Whether a folder holds unrelated things, so that a program in it gives no right to the rest. */
function isGeneralFolder(folder: string): boolean {
  const general = [join(homedir(), '.local'), tmpdir(), '/tmp'].map((path) => followLinks(path).path);
  return general.some((path) => isWithin(path, folder)) || dirname(folder) === '/';
}

function foldersAbove(file: string): string[] {
  const folder = dirname(file);
  return isGeneralFolder(folder) ? [] : [folder, ...foldersAbove(folder)];
}

/** The folder of a runtime such as Node or Python, of a virtual environment, or of a version manager. */
export function installationOf(file: string): string[] {
  const [folder, prefix] = foldersAbove(file);
  if (!folder || !prefix) return [];
  const name = basename(folder);
  return name === 'shims' || (name === 'bin' && existsSync(join(prefix, 'lib'))) ? publicPartsOf(prefix) : [];
}

/** The package that a file belongs to, and the folders in which Node looks for that package's dependencies. */
export function packageOf(file: string): string[] {
  const above = foldersAbove(file);
  const root = above.find((folder) => MANIFESTS.some((name) => existsSync(join(folder, name))));
  const modules = above.map((folder) => (basename(folder) === 'node_modules' ? folder : join(folder, 'node_modules')));
  return root ? [root, ...modules.filter((folder) => existsSync(folder))] : [];
}

/** The script that an interpreter is asked to run, if any. */
export function scriptOf(program: string, args: readonly string[], cwd: string): string | undefined {
  if (!INTERPRETER.test(basename(program))) return undefined;
  return args
    .filter((argument) => SCRIPT.test(argument))
    .map((argument) => resolve(cwd, argument))
    .find((file) => existsSync(file) && statSync(file).isFile() && SCRIPT.test(followLinks(file).path));
}

/**
 * What a program must read in order to run: its file, its package or installation, and its interpreter's. A program that
 * can change its own files (`writable`) could point them anywhere, so for that one only installations are followed.
 */
export function programPaths(file: string, places: SearchPlaces, writable: string[]): string[] {
  const { path, links } = followLinks(file);
  const interpreter = findInterpreter(path, places);
  const files = [...links.map((link) => link.path), path];
  const interpreterFiles = interpreter ? [interpreter, followLinks(interpreter).path] : [];
  const installations = [...files, ...interpreterFiles].flatMap(installationOf);
  if (files.some((one) => isWithinAny(one, writable))) return installations;
  return [file, ...interpreterFiles, ...installations, ...packageOf(path)];
}
