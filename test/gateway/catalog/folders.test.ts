import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import Database from 'better-sqlite3';
import { expect, test } from 'vitest';
import { accountName } from '../../../system/account.ts';
import { digest } from '../../../system/digest.ts';
import { refusalOf } from '../../support/clients.ts';
import { sandbox } from '../../support/sandbox.ts';
import { FAKE } from '../../support/servers.ts';

const ARGS = ['dist/index', JSON.stringify({ toolsFile: 'tools.json' })];
const tool = (name, description = name) => ({ name, description, inputSchema: { type: 'object' } });

/** One global entry, `node dist/index`, and two projects in which that is another program. */
function setUp() {
  const box = sandbox();
  box.write('policy.json', {});
  box.configure({ s: { command: process.execPath, args: ARGS, pin: 'block' } });
  const [a, b] = ['a', 'b'].map((name) => {
    const cwd = join(box.root, name);
    mkdirSync(join(cwd, '.git'), { recursive: true });
    box.write(join(cwd, 'dist/index.js'), `import(${JSON.stringify(pathToFileURL(FAKE).href)});`);
    const define = (...tools) => box.write(join(cwd, 'tools.json'), tools);
    define(tool('run'), tool(`only_${name}`));
    return {
      cwd,
      define,
      tools: async () => (await box.json(['tools'], { cwd })).map((row) => row.tool),
      call: (name) => box.json(['call', `mcp__s__${name}`], { cwd }),
    };
  });
  const always = async (project) =>
    box.run(['approve', (await project.call('run'))._meta['gateway/error'].approvalId, '--always']);
  return { box, a, b, always };
}

test('one project\'s "always", pins and catalog do not apply to the same command in another', async () => {
  const { box, a, b, always } = setUp();
  await always(a);
  expect(refusalOf(await a.call('run'))).toBeUndefined();
  expect(await b.tools()).toEqual(['run', 'only_b']);
  expect(refusalOf(await b.call('run'))).toBe('APPROVAL_REQUIRED');
  expect(await box.json(['approvals', '--remembered'])).toMatchObject([{ tool: 'run', workspace: a.cwd }]);
});

test('what release 0.1.0 stored without a folder goes to the project that it was made in, and to no other', async () => {
  const { box, a, b, always } = setUp();
  await always(a);
  const identity = digest([process.execPath, ARGS, null]);
  const binding = digest(JSON.stringify(['s', digest([identity, {}]), 'workspace', [accountName(), a.cwd]]));
  new Database(join(box.home, 'gateway.db'))
    .exec(
      `update pins set identity = '${identity}' where server = 's';
       update remembered_answers set identity = '${identity}';
       update catalogs set placement = '${binding}', family = 'old' where content like '%only_a%';
       drop table full_arguments;
       alter table approvals drop column full_size;
       alter table remembered_answers drop column workspace;
       alter table approvals drop column teams;
       alter table remembered_answers drop column teams;
       alter table approval_watchers drop column viewer;
       update schema_versions set version = 2 where owner = 'approvals';`,
    )
    .close();
  a.define(tool('run'), tool('only_a', 'Changed since it was pinned.'));

  expect(await b.tools()).toEqual(['run', 'only_b']);
  expect(refusalOf(await b.call('run'))).toBe('APPROVAL_REQUIRED');
  expect(await a.tools()).toEqual(['run', 'only_a']);
  expect(refusalOf(await a.call('run'))).toBeUndefined();
  expect(refusalOf(await a.call('only_a'))).toBe('NOT_TRUSTED');
});
