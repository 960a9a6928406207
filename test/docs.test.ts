import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { DEFAULT_SETTINGS, entrySchema } from '../config/servers-schema.ts';
import { createProgram } from '../gateway/cli/program.ts';
import { parsePolicyFile } from '../policy/file.ts';
import { ERROR_CODES } from '../protocol/errors.ts';
import { ROOT } from './support/sandbox.ts';

const page = (name) => readFileSync(join(ROOT, name), 'utf8');
const PAGES = [
  ...readdirSync(ROOT),
  ...readdirSync(join(ROOT, 'docs'), { recursive: true }).map((name) => `docs/${name.replaceAll('\\', '/')}`),
].filter((name) => name.endsWith('.md'));

test('the errors page has exactly the codes that exist', () => {
  expect(Array.from(page('docs/reference/errors.md').matchAll(/^\| `([A-Z_]+)` \|/gm), ([, code]) => code)).toEqual([
    ...ERROR_CODES,
  ]);
});

test('every setting and every key of an entry is documented', () => {
  const settings = Object.entries(DEFAULT_SETTINGS).flatMap(([group, values]) =>
    typeof values === 'object' && !Array.isArray(values) ? Object.keys(values).map((key) => `${group}.${key}`) : group,
  );
  const text = page('docs/reference/configuration.md');
  expect([...settings, ...Object.keys(entrySchema.shape)].filter((key) => !text.includes(`\`${key}\``))).toEqual([]);
});

test('every command is documented', () => {
  const paths = (command) =>
    command
      .createHelp()
      .visibleCommands(command)
      .filter((child) => child.name() !== 'help')
      .flatMap((child) => [child.name(), ...paths(child).map((path) => `${child.name()} ${path}`)]);
  expect(paths(createProgram()).filter((path) => !page('docs/reference/commands.md').includes(`\`${path}`))).toEqual(
    [],
  );
});

test('every link leads to a file, and to a heading that it has', () => {
  const anchors = (name) =>
    Array.from(page(name).matchAll(/^#+ (.*)/gm), ([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    );
  const links = PAGES.flatMap((name) =>
    Array.from(page(name).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g), ([, path, anchor]) => ({
      name,
      file: path ? join(dirname(name), path) : name,
      anchor,
    })),
  );
  expect(links.length).toBeGreaterThan(PAGES.length);
  expect(
    links.filter(({ file, anchor }) => !existsSync(join(ROOT, file)) || (anchor && !anchors(file).includes(anchor))),
  ).toEqual([]);
});

test('the policies shown are valid', () => {
  const shown = PAGES.flatMap((name) =>
    Array.from(page(name).matchAll(/```jsonc\n(\{\s+"mcp::call"[^`]+)```/g), ([, text]) => text),
  );
  expect(shown.map((text) => parsePolicyFile(text, 'example.json', true).rules.call.length > 0)).toEqual([
    true,
    true,
    true,
  ]);
});

test('the index lists every page of the manual', () => {
  const pages = PAGES.filter((name) => /^docs\/.+\//.test(name));
  expect(pages.length).toBeGreaterThan(0);
  expect(pages.filter((name) => !page('docs/README.md').includes(`](${name.slice('docs/'.length)})`))).toEqual([]);
});

test('every source path that a page names exists', () => {
  // A folder, or a file with an extension. Keys such as `gateway/error` are neither.
  const path =
    /`((?:gateway|console|connectors|policy|colony|config|store|protocol|system|test|bench|soak|conformance|scripts|docs|examples)\/(?:[\w./-]*(?:\/|\.\w+))?)`/g;
  const named = PAGES.flatMap((name) => Array.from(page(name).matchAll(path), ([, file]) => ({ name, file })));
  expect(named.length).toBeGreaterThan(PAGES.length);
  expect(named.filter(({ file }) => !existsSync(join(ROOT, file)))).toEqual([]);
});

test('the table of folders has every folder of the gateway', () => {
  const folders = readdirSync(join(ROOT, 'gateway'));
  expect(folders.filter((name) => !page('CONTRIBUTING.md').includes(`| \`gateway/${name}/\` |`))).toEqual([]);
});

test('the architecture page lists the stages in the order of the pipeline', () => {
  const listed = page('docs/reference/architecture.md').matchAll(/^\| `([a-z ]+)` \| (?:In|Out) \|/gm);
  const built = page('gateway/calls/pipeline.ts').matchAll(/\b(\w+)Stage\(/g);
  expect(Array.from(listed, ([, name]) => name)).toEqual(
    Array.from(built, ([, name]) => name.replace(/[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`)),
  );
});

test('every npm script that a page names exists', () => {
  const { scripts } = JSON.parse(page('package.json'));
  const named = PAGES.flatMap((name) => Array.from(page(name).matchAll(/npm run ([\w:]+)/g), ([, script]) => script));
  expect(named).toContain('check');
  expect(named.filter((script) => !scripts[script])).toEqual([]);
});
