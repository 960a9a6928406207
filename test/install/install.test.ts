// `npm run test:install`: the README's install commands, outside the checkout, each as far as a real call. Unlike the
// other tests, these download from your npm registry. INSTALL_NODE may name a second Node to install with.
import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { ROOT, Sandbox } from '../support/sandbox.ts';
import { copyWorkingTree } from '../support/working-tree.js';
import { npmHere, User, VERSION } from './user.ts';

/** The options of the README's one-line install. */
const OPTIONS = /^npm install (.*) git\+URL/m.exec(readFileSync(join(ROOT, 'README.md'), 'utf8'))[1].split(' ');
const SUCCESS = { code: 0, output: expect.any(String) };

const [older, newer = older] = [process.execPath, process.env.INSTALL_NODE]
  .filter(Boolean)
  .map((node) => ({ node, major: parseInt(execFileSync(node, ['-p', 'process.versions.node']).toString()) }))
  .toSorted((one, other) => one.major - other.major);

/** On Windows node-gyp does not use `make`, so Node 20 would really compile. */
const canInstall = ({ major }) => major >= 22 || process.platform !== 'win32';

const shared = new Sandbox();
const repository = join(shared.root, 'repository');
const gitUrl = `git+${pathToFileURL(repository).href}`;
const tarball = join(shared.root, `colony-gateway-${VERSION}.tgz`);

beforeAll(async () => {
  copyWorkingTree(repository);
  const identity = ['-c', 'user.name=Test', '-c', 'user.email=test@example.com', '-c', 'commit.gpgSign=false'];
  const git = (...args) => execFileSync('git', [...identity, ...args], { cwd: repository });
  git('init', '--quiet');
  git('add', '.');
  git('commit', '--quiet', '--message=Release');
  await npmHere(['pack', '--pack-destination', shared.root], ROOT);
});

afterAll(() => shared.close());

test.runIf(canInstall(newer))(
  `from the tarball and then from a git URL over it, on Node ${newer.major} with npm 11`,
  async (context) => {
    const user = await User.create(newer, 11, context);
    const { output } = await user.install(...OPTIONS.filter((option) => option !== '--install-links'), gitUrl);
    expect(output).toContain('Run the same command again with --install-links');

    expect(await user.install('--global', tarball)).toEqual(SUCCESS);
    await user.expectWorking();

    const leftover = user.box.write(join(user.installed, 'leftover'), '');
    expect(await user.install(...OPTIONS, gitUrl)).toEqual(SUCCESS);
    expect(existsSync(leftover)).toBe(false);
    await user.expectWorking();

    if (older.major >= 22 || older === newer) return;
    // After a change to an older Node, SQLite's addon would crash the process.
    expect(await user.run(older.node, join(user.installed, 'dist/gateway.js'), 'status')).toEqual({
      code: 1,
      output: expect.stringMatching(/not built for this Node.*Use Node 22.14 or later/),
    });
  },
);

const FIRST_INSTALLS = [
  { ...older, npm: 10, from: 'a git URL', args: [...OPTIONS, gitUrl] },
  ...(newer.major >= 22 ? [{ ...newer, npm: 12, from: 'a git URL', args: [...OPTIONS, gitUrl] }] : []),
  { ...older, npm: 10, from: 'the tarball', args: ['--global', tarball] },
];

test.for(FIRST_INSTALLS.filter(canInstall))('from $from, on Node $major with npm $npm', async (install, context) => {
  const user = await User.create(install, install.npm, context);
  expect(await user.install(...install.args)).toEqual(SUCCESS);
  await user.expectWorking();
});
