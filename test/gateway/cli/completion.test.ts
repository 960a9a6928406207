import { execFileSync } from 'node:child_process';
import { chmodSync, existsSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { Terminal } from '../../editors/support/terminal.ts';
import { hasProgram } from '../../support/programs.ts';
import { GATEWAY, Sandbox } from '../../support/sandbox.ts';
import { fake } from '../../support/servers.ts';

const SORT = { name: 'sort', inputSchema: { type: 'object', properties: { order: { enum: ['newest', 'oldest'] } } } };

/** What is typed, and what Tab makes of it. */
const LINES = [
  ['gateway disa', 'gateway disable'],
  ['gateway disable no', 'gateway disable notes'],
  ['gateway call notes.s', 'gateway call notes.sort'],
  ['gateway call notes.sort order=n', 'gateway call notes.sort order=newest'],
  ['gateway policy replay ./dra', 'gateway policy replay ./draft.json'],
];

/** Keeps PowerShell off the network, and lets it run without ICU. */
const QUIET_POWERSHELL = {
  POWERSHELL_TELEMETRY_OPTOUT: '1',
  POWERSHELL_UPDATECHECK: 'Off',
  DOTNET_SYSTEM_GLOBALIZATION_INVARIANT: '1',
};

let box, server, env;

beforeAll(async () => {
  box = new Sandbox();
  server = fake(box, { tools: [SORT, 'erase', 's$(touch ran)'] });
  const servers = { notes: { ...server.entry, disabledTools: ['erase'] } };
  box.configure(servers);
  await box.run(['tools']);
  box.configure({ ...servers, fresh: { ...server.entry, env: { OTHER: '1' } } }, { profiles: { lean: {} } });
  box.write(join(box.workspace, 'draft.json'), '{}');
  const program = box.write(join(box.root, 'bin/gateway'), `#!/bin/sh\nexec '${process.execPath}' '${GATEWAY}' "$@"\n`);
  chmodSync(program, 0o755);
  env = { ...box.env, PATH: dirname(program) + delimiter + process.env.PATH, ...QUIET_POWERSHELL };
});

afterAll(() => box.close());

function inShell(shell, ...args) {
  return execFileSync(shell, args, { env, cwd: box.workspace, encoding: 'utf8' });
}

test.each([
  ['gateway enable notes ', ['erase']],
  ['gateway --workspace . allow "notes" ', ['sort']],
  ['gateway describe ', ['notes.sort']],
  ['gateway call mcp__notes__so', ['mcp__notes__sort']],
  ['gateway call sort ', ['order=']],
  ['gateway stdio --profile=', ['--profile=lean']],
  ['gateway audit --server ', ['fresh', 'notes']],
  ['gateway policy check --k', ['--kind']],
  ['gateway install claude-c', ['claude-code']],
])('%j is completed with %j, and no server is started', async (line, words) => {
  const { stdout } = await box.run(['__complete'], { env: { GATEWAY_COMPLETE_LINE: line } });
  expect([stdout.match(/^[^\t\n]+/gm), server.starts().length]).toEqual([words, 1]);
});

test.for([
  ['bash', '--norc', 'eval "$(gateway completion bash)"'],
  ['zsh', '-f', 'autoload compinit; compinit -u -D; eval "$(gateway completion zsh)"'],
])('Tab completes in %s', async ([shell, flag, setUp], { skip }) => {
  skip(!hasProgram(shell) || !hasProgram('tmux'));
  const terminal = new Terminal(box, [`PATH=${env.PATH}`, shell, flag]);
  terminal.press(`${setUp}; echo loaded-$?`, 'Enter');
  await terminal.shows(/loaded-0/);
  for (const [typed, completed] of [...LINES, ['gateway call sort o', 'gateway call sort order=']]) {
    terminal.press('C-u', typed, 'Tab', '@');
    await terminal.shows(RegExp(`${completed}${completed.endsWith('=') ? '' : ' '}@$`));
  }
  expect(existsSync(join(box.workspace, 'ran'))).toBe(false);
});

const LAST_WORDS = LINES.map(([, completed]) => completed.split(' ').at(-1));

test.skipIf(!hasProgram('fish'))('fish completes', () => {
  const script = ['gateway completion fish | source', ...LINES.map(([typed]) => `complete -C '${typed}'`)];
  expect(inShell('fish', '--no-config', '-c', script.join('\n')).match(/^[^\t\n]+/gm)).toEqual(LAST_WORDS);
});

test.skipIf(!hasProgram('pwsh'))('PowerShell completes', () => {
  const lines = [...LINES.map(([typed]) => typed), 'echo 1; gateway enable notes '];
  const script = [
    'gateway completion powershell | Out-String | Invoke-Expression',
    ...lines.map((typed) => `(TabExpansion2 '${typed}' ${typed.length}).CompletionMatches.CompletionText`),
  ];
  expect(inShell('pwsh', '-NoProfile', '-Command', script.join('; ')).trim().split('\n')).toEqual([
    ...LAST_WORDS,
    'erase',
  ]);
});
