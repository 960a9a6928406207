import validVersion from 'semver/functions/valid.js';
import validRange from 'semver/ranges/valid.js';

/** A package of an npm registry, as a command line names it. */
export interface PackageSpec {
  /** As written, such as `@scope/name@latest`. */
  spec: string;
  name: string;
  /** What follows the name. It is empty if the kind is `any`. */
  selector: string;
  kind: 'any' | 'version' | 'range' | 'tag';
}

/** An `npx` command that the gateway can replace with an installed copy of its package. */
export interface NpxCommand extends PackageSpec {
  /** The `npx` program, with its folder if the entry gives one. */
  npx: string;
  /** The program to run, if the package was named with `--package`. */
  bin: string | undefined;
  /** The program's own arguments. */
  args: string[];
  registry: string | undefined;
}

const NPX = /(?:^|[\\/])npx(?:\.cmd|\.exe)?$/i;
const CMD = /(?:^|[\\/])cmd(?:\.exe)?$/i;
/** cmd.exe would interpret these characters. */
const CMD_SYNTAX = /[%&|<>^"]/;
const SPEC = /^((?:@[a-z\d][\w.-]*\/)?[a-z\d][\w.-]*)(?:@(.+))?$/i;
const TARBALL = /\.(?:tgz|tar\.gz|tar)$/i;
/** These options change nothing about which program runs. */
const HARMLESS_OPTION =
  /^(?:-[yqs]|--(?:yes(?:=true)?|quiet|silent|loglevel=\w+|prefer-(?:on|off)line|no-(?:fund|audit|progress|update-notifier)))$/;

/** Undefined for anything but a registry's package, such as a path, a URL, a git repository or an alias. */
export function parseSpec(spec: string): PackageSpec | undefined {
  const [, name, selector] = SPEC.exec(spec) ?? [];
  if (name === undefined || TARBALL.test(spec)) return undefined;
  if (selector === undefined) return { spec, name, selector: '', kind: 'any' };
  if (validVersion(selector)) return { spec, name, selector, kind: 'version' };
  if (validRange(selector)) return { spec, name, selector, kind: 'range' };
  return /^[a-z][\w.-]*$/i.test(selector) ? { spec, name, selector, kind: 'tag' } : undefined;
}

/** The words that `cmd /c` would run, or else the words themselves. */
function withoutCmd(command: string, args: readonly string[]): string[] {
  if (!CMD.test(command)) return [command, ...args];
  const at = args.findIndex((word) => !/^\/[dsq]$/i.test(word));
  const words = args.slice(at + 1);
  if (args[at]?.toLowerCase() !== '/c' || words.some((word) => CMD_SYNTAX.test(word))) return [];
  return words.length === 1 ? words.flatMap((line) => line.trim().split(/ +/)) : words;
}

/** Whether the entry runs `npx` at all, in a form that we understand or not. */
export function runsNpx(command: string, args: readonly string[]): boolean {
  return NPX.test(withoutCmd(command, args)[0] ?? '');
}

/** Undefined unless every option is understood and the command needs exactly one package from a registry. */
export function parseNpx(command: string, args: readonly string[]): NpxCommand | undefined {
  const [npx = '', ...words] = withoutCmd(command, args);
  if (!NPX.test(npx)) return undefined;
  const packages: string[] = [];
  let registry: string | undefined;
  while (words[0]?.startsWith('-')) {
    const word = words.shift() as string;
    if (word === '--') break;
    if (HARMLESS_OPTION.test(word)) continue;
    const [, option, attached] = /^(-p|--package|--registry)(?:=(.*))?$/s.exec(word) ?? [];
    const value = option && (attached ?? words.shift());
    if (!value) return undefined;
    if (option === '--registry') registry = value;
    else packages.push(value);
  }
  const first = words.shift();
  if (!first || packages.length > 1) return undefined;
  const spec = parseSpec(packages[0] ?? first);
  return spec && { ...spec, npx, bin: packages.length > 0 ? first : undefined, args: words, registry };
}

/** Replaces the package in an entry's arguments. Undefined if they do not spell it out, because a variable holds it. */
export function withSpec(args: readonly string[], from: string, to: string): string[] | undefined {
  const piecesOf = (word: string): string[] => word.split(/([ =])/);
  const at = args.findIndex((word) => piecesOf(word).includes(from));
  if (at < 0) return undefined;
  const pieces = piecesOf(args[at] as string);
  return args.with(at, pieces.with(pieces.indexOf(from), to).join(''));
}
