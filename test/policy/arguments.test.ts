import { existsSync, mkdirSync, realpathSync, symlinkSync } from 'node:fs';
import { join, sep } from 'node:path';
import fc from 'fast-check';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { canLink } from '../support/links.ts';
import { Sandbox } from '../support/sandbox.ts';
import { evaluator, layer, reading } from './support.ts';

test.each([
  [{ a: 'x' }, { a: 'x' }, 'yes'],
  [{ a: 'x' }, { a: 'xy' }, 'no'],
  [{ a: 'x' }, {}, 'no'],
  [{ a: 'x' }, undefined, 'no'],
  [{ a: 'git *' }, { a: 'git add a/b' }, 'yes'],
  [{ a: ['x', 'y*'] }, { a: 'yes' }, 'yes'],
  [{ a: 1, b: true }, { a: 1, b: true }, 'yes'],
  [{ a: 1, b: true }, { a: 1, b: false }, 'no'],
  [{ a: null }, { a: null }, 'yes'],
  [{ 'a.b': 'x' }, { a: { b: 'x' } }, 'yes'],
  [{ 'a.1': 'x' }, { a: ['y', 'x'] }, 'yes'],
  [{ 'a.b': 'x' }, { a: [{ b: 'x' }, { b: 'x' }] }, 'yes'],
  [{ constructor: '*' }, {}, 'no'],
  // An approve rule needs every element, and a reject rule any.
  [{ a: 'x' }, { a: ['x', 'x'] }, 'yes'],
  [{ a: 'x' }, { a: ['x', 'y'] }, 'unknown'],
  [{ a: 'x' }, { a: ['y', 'z'] }, 'no'],
  [{ a: 'x' }, { a: [] }, 'no'],
  [{ 'a.b': 'x' }, { a: [{ b: 'x' }, {}] }, 'unknown'],
  // Present, but not to be judged.
  [{ a: '*' }, { a: { b: 1 } }, 'unknown'],
  [{ a: 'x' }, { a: null }, 'unknown'],
  [{ force: true }, { force: 'true' }, 'unknown'],
  [{ a: 2 ** 60 }, { a: 2 ** 60 }, 'unknown'],
  [{ 'a.b': 'x' }, { a: '{"b":"x"}' }, 'unknown'],
  [{ path: 'safe' }, { path: 'safe', Path: 'other' }, 'unknown'],
  [{ task: 'safe' }, { taſk: 'other' }, 'unknown'],
  [{ 'a.b': 'x' }, { a: { b: 'x' }, 'a.b': 'y' }, 'unknown'],
  [{ a: '/srv/*' }, { a: '/srv/../etc/passwd' }, 'unknown'],
  [{ a: '/srv/*' }, { a: '/srv/%2e%2e/etc' }, 'unknown'],
  [{ a: '*' }, { a: '..\\x' }, 'unknown'],
  [{ a: 'cat *' }, { a: 'cat ../secret' }, 'unknown'],
  [{ a: '/etc/*' }, { a: '/tmp/../etc/passwd' }, 'unknown'],
  [{ a: '/srv/*' }, { a: '/srv/a..b' }, 'yes'],
  // Another spelling of what the pattern names.
  [{ a: '/srv/keys/*' }, { a: '/srv//keys/a' }, 'unknown'],
  [{ a: '/srv/keys/a' }, { a: ' /srv/./keys/a' }, 'unknown'],
  [{ a: '/srv/é/*' }, { a: '/SRV/e\u0301/a' }, 'unknown'],
  [{ a: 'C:\\keys\\*' }, { a: 'c:/keys/a' }, 'unknown'],
  [{ a: '*.env' }, { a: '/srv/.env/.' }, 'unknown'],
  [{ a: '*.env' }, { a: '.ENV' }, 'unknown'],
  [{ a: '*.env' }, { a: 'file:///srv/%2Eenv?x#y' }, 'unknown'],
  [{ a: '*.env' }, { a: '/srv/.env/a' }, 'no'],
  [{ a: '/[A-\\]/*' }, { a: '/1/a' }, 'no'],
  [{ a: 'main' }, { a: 'Main' }, 'no'],
])('%j against %j is %s', (conditions, args, expected) => {
  expect(reading(conditions, args)).toBe(expected);
});

test('a relative path may start at a folder of the server, or at the workspace', () => {
  const read = (pattern, a) => reading({ a: pattern }, { a }, { bases: ['/srv'] }, { workspace: '/work' });
  expect([read('/srv/keys/*', 'keys/a'), read('/work/keys/*', './keys/a')]).toEqual(['unknown', 'unknown']);
  expect([read('/srv/keys/*', 'docs/a'), read('*/work/*', 'docs/a')]).toEqual(['no', 'no']);
});

test.each([{ server: 'files ' }, { tool: ['a', '\u00a0b'] }, { args: { path: { within: ' /srv' } } }])(
  'a stray space in %j is an error, since it would disable the rule',
  (match) => expect(() => layer([{ match, action: 'reject' }])).toThrow(/starts or ends with a space/),
);

describe('within', () => {
  let box;
  const at = (path) => `${box.root}/${path}`;
  beforeAll(() => {
    box = new Sandbox();
    for (const folder of ['scratch/deep', 'scratch-old', 'outside/inner']) mkdirSync(at(folder), { recursive: true });
    if (!canLink) return;
    symlinkSync(at('outside'), at('scratch/out'));
    symlinkSync('../outside/inner', at('scratch/inner'));
    symlinkSync(at('outside/not-yet'), at('scratch/dangling'));
    symlinkSync('loop', at('scratch/loop'));
    symlinkSync(at('scratch'), at('alias'));
    symlinkSync(box.home, at('scratch/home'));
  });
  afterAll(() => box.close());
  const within = (path, subject, folder = 'scratch') => reading({ path: { within: at(folder) } }, { path }, subject);

  test.each([
    ['scratch', 'yes'],
    ['scratch/new/file.txt', 'yes'],
    ['scratch/deep/../file', 'yes'],
    ['scratch-old/file', 'no'],
    ['scratch/../outside/file', 'no'],
    ['scratch/.. ', 'unknown'],
    ['scratch/..\\outside', process.platform === 'win32' ? 'no' : 'unknown'],
    ['scratch/%2e%2e/outside', 'unknown'],
    ['scratch/a\0b', 'unknown'],
    ['SCRATCH/file', process.platform === 'linux' ? 'unknown' : 'yes'],
  ])('%j is %s', (path, expected) => {
    expect(within(at(path))).toBe(expected);
  });

  test.runIf(canLink).each([
    ['alias/file', 'yes'],
    ['scratch/out/file', 'unknown'],
    ['scratch/dangling', 'unknown'],
    ['scratch/inner/../file', 'unknown'],
    ['scratch/loop/file', 'unknown'],
  ])('%j, through a link, is %s', (path, expected) => {
    expect(within(at(path))).toBe(expected);
  });

  test.each(['scratch/file', './file', '~/file', '', 'file:///etc/passwd', 7])('%j cannot be judged', (path) => {
    expect(within(path)).toBe('unknown');
  });

  test.runIf(canLink)('a folder that is itself a link holds what its target holds', () => {
    expect([within(at('scratch/file'), {}, 'alias'), within(at('alias/file'), {}, 'alias')]).toEqual(['yes', 'yes']);
  });

  test('for a remote server it is lexical, on either kind of system', () => {
    const remote = { isLocal: false };
    expect([within(at('scratch/out/file'), remote), within(at('scratch/../x'), remote)]).toEqual(['yes', 'no']);
    const windows = (path) => reading({ path: { within: 'C:\\work' } }, { path }, remote);
    expect(['C:\\work\\a', 'C:/work/a', 'C:\\work\\..\\a', 'C:\\workshop', '\\work\\a'].map(windows)).toEqual([
      'yes',
      'yes',
      'no',
      'no',
      'unknown',
    ]);
  });

  test('its folder may use variables, and one that is unset approves nothing', () => {
    const inWorkspace = (workspace) =>
      reading({ path: { within: '${workspaceFolder}' } }, { path: at('scratch/a') }, {}, { workspace });
    expect([inWorkspace(at('scratch')), inWorkspace(undefined)]).toEqual(['yes', 'unknown']);
  });

  test('no walk through the folders is approved unless it ends inside', () => {
    const steps = fc.array(
      fc.constantFrom('..', '.', '', 'deep', 'out', 'inner', 'scratch', 'outside', 'alias', 'new'),
      { maxLength: 6 },
    );
    let approved = 0;
    fc.assert(
      fc.property(steps, (walk) => {
        const path = [at('scratch'), ...walk].join('/');
        fc.pre(existsSync(path));
        if (within(path) !== 'yes') return;
        approved++;
        expect((realpathSync.native(path) + sep).startsWith(join(box.root, 'scratch', sep))).toBe(true);
      }),
      { seed: 4, numRuns: 300 },
    );
    expect(approved).toBeGreaterThan(20);
  });

  describe("the gateway's own files", () => {
    const decide = (args, rules = [{ action: 'approve' }]) =>
      evaluator([layer(rules)], { bases: [box.root] }, { own: [box.home] }).decide(args);

    test.each([
      ['the home', () => ({ path: join(box.home, 'policy.json') })],
      ...(canLink ? [['a link into it', () => ({ path: at('scratch/home/policy.json') })]] : []),
      ['a relative path to it', () => ({ path: 'home/policy.json' })],
      ['a file URL', () => ({ target: `file://${box.home}/policy%2Ejson` })],
      ['a project folder', () => ({ edits: [{ where: 'repo/.gateway/servers.json' }] })],
      ['one in other case', () => ({ path: 'C:\\repo\\.Gateway' })],
      ['a path that starts as a URL', () => ({ path: 'https://../home/policy.json' })],
      ['a path padded with dots', () => ({ path: at(`a b/..${'/.'.repeat(3000)}/home/policy.json`) })],
      ['a path padded with slashes', () => ({ output: at(`${'/'.repeat(5000)}home/policy.json`) })],
      ['a path with a line break', () => ({ output: at('a\nb/../home/policy.json') })],
      ['a key', () => ({ files: { [join(box.home, 'trust.json')]: 'x' } })],
    ])('no rule approves %s', (_name, args) => {
      expect(decide(args())).toMatchObject({ action: 'ask', basis: 'protected' });
      expect(decide(args(), [])).toMatchObject({ action: 'ask', basis: 'protected' });
      expect(decide(args(), [{ action: 'reject' }]).action).toBe('reject');
    });

    test('nor a resource or a prompt that names one', () => {
      const basis = (kind, args) => evaluator([layer([])], { kind }, { own: [box.home] }).decide(args).basis;
      expect(basis('read', { uri: `file://${box.home}/token` })).toBe('protected');
      expect(basis('prompt', { file: join(box.home, 'token') })).toBe('protected');
      expect(basis('read', { uri: 'docs://guide/.gateway/policy.json' })).toBe('default');
    });

    test('neighbours and prose are left alone', () => {
      const args = {
        path: `${box.home}-old/a`,
        file: 'my.gateway/x',
        content: 'See\n.gateway/policy.json',
        text: 'home',
        ignore: '.gateway/\n',
        file_text: 'import "../a"; // b\n'.repeat(500),
      };
      expect(decide(args).action).toBe('approve');
    });
  });
});
