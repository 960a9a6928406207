import { mkdirSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { join, parse } from 'node:path';
import { expect, test } from 'vitest';
import { chooseWorkspace, ensureHome, implicitWorkspace, locate, projectsOf } from '../../config/locations.ts';
import { sandbox } from '../support/sandbox.ts';

test("the workspace is never implicitly the root or the user's home, and must be a folder", () => {
  const { workspace } = sandbox();
  expect([parse(workspace).root, homedir(), workspace].map(implicitWorkspace)).toEqual([
    undefined,
    undefined,
    workspace,
  ]);
  expect(() => chooseWorkspace(join(workspace, 'absent'))).toThrow(/not a folder/);
});

test.each(['', '${workspaceFolder}'])('a workspace of "%s" counts as not given', async (given) => {
  const box = sandbox().configure({});
  const workspaceFrom = async (cwd) => (await box.json(['status', '--workspace', given], { cwd })).workspace;
  expect(await workspaceFrom(box.workspace)).toBe(box.workspace);
  expect(await workspaceFrom(box.userHome)).toBeNull();
});

test("projects are found up to the git root and no further, and the gateway's home is none", () => {
  const { workspace, home, userHome } = sandbox();
  const inner = join(workspace, 'inner');
  mkdirSync(inner);
  const roots = (folder, gatewayHome) => projectsOf(folder, locate(undefined, gatewayHome)).map(({ root }) => root);
  expect(roots(inner, home)).toEqual([inner, workspace]);
  expect(roots(userHome, home)).toEqual([userHome]);
  expect(roots(inner, join(workspace, '.gateway'))).toEqual([inner]);
});

test.skipIf(process.platform === 'win32')('the home is closed to other users', () => {
  const box = sandbox();
  ensureHome(locate(undefined, box.home));
  expect(statSync(box.home).mode & 0o777).toBe(0o700);
  expect(() => ensureHome(locate(undefined, box.write('a-file', '')))).toThrow(/Set GATEWAY_HOME/);
});
