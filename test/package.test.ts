import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join, relative, resolve } from 'node:path';
import { satisfies } from 'semver';
import { expect, test } from 'vitest';
import { ROOT } from './support/sandbox.ts';

const readJson = (path) => JSON.parse(readFileSync(resolve(ROOT, path), 'utf8'));
const manifest = readJson('package.json');
const locked = readJson('package-lock.json').packages;
const sbom = readJson('dist/sbom.cdx.json');

/** The folders of the packages that have code in dist/. The source maps tell, independently of how the SBOM is made. */
function bundledFolders() {
  const maps = readdirSync(join(ROOT, 'dist'), { recursive: true }).filter((file) => file.endsWith('.map'));
  const sources = maps.flatMap((map) =>
    readJson(join('dist', map)).sources.map((source) => relative(ROOT, join(ROOT, 'dist', dirname(map), source))),
  );
  const folderOf = (source) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(source.replaceAll('\\', '/')) ?? [];
  return [...new Set(sources.flatMap(folderOf))];
}
const bundled = bundledFolders().map((folder) => ({ ...readJson(join(folder, 'package.json')), folder }));

test('every script in dist/ has a source map', () => {
  const files = readdirSync(join(ROOT, 'dist'), { recursive: true });
  expect(files.filter((file) => /\.[cm]?js$/.test(file) && !files.includes(`${file}.map`))).toEqual([]);
});

test("the SBOM lists exactly the packages that are bundled, the console's included", () => {
  const ids = (packages) => packages.map(({ name, version }) => `${name}@${version}`).sort();
  expect(ids(sbom.components)).toEqual([...new Set(ids(bundled))]);
  expect(sbom.components.map(({ name }) => name)).toEqual(expect.arrayContaining(['preact', 'diff', '@octokit/core']));
  expect(sbom).toMatchObject({ bomFormat: 'CycloneDX', metadata: { component: { version: manifest.version } } });
  for (const { name, version, purl, licenses } of sbom.components) {
    expect(decodeURIComponent(purl)).toBe(`pkg:npm/${name}@${version}`);
    expect(licenses, name).toHaveLength(1);
  }
});

test('an audit of production dependencies sees every bundled package, at the version that is bundled', () => {
  expect(bundled.filter(({ folder }) => locked[folder].dev || locked[folder].devOptional)).toEqual([]);
  for (const { name, version, folder } of bundled) {
    expect(locked[folder].version, name).toBe(version);
    if (folder === `node_modules/${name}` && name in manifest.dependencies)
      expect(manifest.dependencies[name], name).toBe(version);
  }
});

test.each(['20.19.0', '22.14.0', '24.0.0'])('every production dependency accepts Node %s', (node) => {
  // An override would hide a conflict here that a user's install still has.
  expect(manifest.overrides).toBeUndefined();
  const refusing = Object.entries(locked).filter(
    ([, { dev, engines }]) => !dev && !satisfies(node, engines?.node ?? '*'),
  );
  expect(refusing.map(([folder]) => folder)).toEqual([]);
});
