import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseLock } from '../../config/lock-file.ts';
import { parseNpx, withSpec } from '../../config/npx.ts';
import { newestBefore, releaseCutoff, upgradeTarget } from '../../connectors/packages/releases.ts';

const parse = (line) => parseNpx(line.split(' ')[0], line.split(' ').slice(1));

test.each([
  ['npx -y @scope/name@latest --port 1', { name: '@scope/name', kind: 'tag', args: ['--port', '1'] }],
  ['npx name -y', { name: 'name', kind: 'any', args: ['-y'], bin: undefined }],
  ['npx --yes -q -- name@1.2.3-beta.1 a', { selector: '1.2.3-beta.1', kind: 'version', args: ['a'] }],
  ['npx -y name@^1', { kind: 'range' }],
  ['npx -y -p name@2 program a', { spec: 'name@2', bin: 'program', args: ['a'] }],
  ['npx --package=name --registry http://127.0.0.1/ program', { bin: 'program', registry: 'http://127.0.0.1/' }],
  ['/opt/node/bin/npx -y name', { npx: '/opt/node/bin/npx' }],
  ['cmd /c npx -y name a', { npx: 'npx', name: 'name', args: ['a'] }],
  ['C:\\Windows\\System32\\CMD.EXE /d /s /C npx.cmd name', { name: 'name' }],
])('%s is understood', (line, expected) => {
  expect(parse(line)).toMatchObject(expected);
});

test.each([
  'npx',
  'npx -y',
  'npx --no name',
  'npx --no-install name',
  'npx -c name',
  'npx --node-options=--inspect name',
  'npx -p a -p b program',
  'npx -p name',
  'npx . a',
  'npx ./folder',
  'npx owner/repository',
  'npx github:owner/repository',
  'npx name@github:owner/repository',
  'npx alias@npm:name',
  'npx name.tgz',
  'npx https://example.test/name.tgz',
  'cmd /c npx name %TOKEN%',
  'cmd /c npx name && other',
  'cmd /k npx name',
  'uvx name',
  'pnpx name',
])('%s runs as written', (line) => {
  expect(parse(line)).toBeUndefined();
});

test("whatever follows the package is the program's, and an upgrade changes only the version", () => {
  fc.assert(
    fc.property(fc.array(fc.oneof(fc.string(), fc.constantFrom('-p', '--', 'name@1.0.0'))), (rest) => {
      const upgraded = withSpec(['-y', 'name@1.0.0', ...rest], 'name@1.0.0', 'name@2.0.0');
      expect(parseNpx('npx', upgraded)).toMatchObject({ spec: 'name@2.0.0', args: rest });
    }),
    { seed: 21 },
  );
  expect(withSpec(['/c', 'npx --package=a@1.0.0 b'], 'a@1.0.0', 'a@2.0.0')).toEqual(['/c', 'npx --package=a@2.0.0 b']);
  expect(withSpec(['a@${VERSION}'], 'a@1.0.0', 'a@2.0.0')).toBeUndefined();
});

test('a tag follows only releases of its own kind that are known to be old enough', () => {
  const day = (count) => new Date(Date.now() - count * 86_400_000).toISOString();
  const time = {
    '1.0.0': day(9),
    '1.1.0': day(2),
    '1.3.0': day(0.5),
    '2.0.0-rc.1': day(3),
    '2.0.0-rc.2': day(0),
    '3.0.0': day(5),
  };
  const releases = {
    versions: [...Object.keys(time), '1.2.0'],
    time,
    'dist-tags': { latest: '1.3.0', next: '2.0.0-rc.2' },
  };
  expect(newestBefore(releases, 'latest', releaseCutoff({}))).toBe('1.1.0');
  expect(newestBefore(releases, 'next', releaseCutoff({}))).toBe('2.0.0-rc.1');
  expect(newestBefore(releases, 'latest', releaseCutoff({ 'min-release-age': 7 }))).toBe('1.0.0');
  expect(newestBefore(releases, 'latest', releaseCutoff({ before: day(30) }))).toBeUndefined();
  expect(upgradeTarget({ kind: 'range', selector: '~1.1' }, releases)).toBe('1.1.0');
});

test('a lock is refused if it is newer, or could install anything that it does not pin', () => {
  const own = { version: '1.0.0', integrity: 'sha512-a' };
  const lockWith =
    (packages, lockfileVersion = 1) =>
    () =>
      parseLock(
        JSON.stringify({
          lockfileVersion,
          servers: { a: { spec: 'a', name: 'a', ...own, packages: { 'node_modules/a': own, ...packages } } },
        }),
        'servers.lock.json',
      );
  expect(lockWith({ 'node_modules/a/node_modules/@b/c': own })().get('a').version).toBe('1.0.0');
  expect(lockWith({}, 2)).toThrow(/newer colony-gateway/);
  expect(lockWith({ 'node_modules/../../b': own })).toThrow(/servers.lock.json:1/);
  expect(lockWith({ 'node_modules/b': { version: '1.0.0' } })).toThrow(/integrity/);
  expect(lockWith({ 'node_modules/b': { ...own, link: true } })).toThrow(/integrity/);
  expect(lockWith({ 'node_modules/b': { ...own, resolved: 'git+ssh://example.test/b' } })).toThrow(/http/);
  expect(lockWith({ 'node_modules/a': { ...own, version: '2.0.0' } })).toThrow(/differs/);
});
