import { mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { EDITORS } from '../../../config/editors/known.ts';
import { editorSandbox, sampleOf } from '../../support/editors.ts';
import { APPROVE_ALL, GATEWAY } from '../../support/sandbox.ts';
import { fake, official } from '../../support/servers.ts';

const FORMATS = {
  'claude-code': {
    servers: {
      files: { command: 'npx', args: ['-y', 'files', '${ROOT:-/srv/café}'] },
      api: {
        url: 'https://api.example.test/mcp',
        type: 'http',
        headers: { 'X-Team': '${TEAM:-core}' },
        headersCommand: 'print-headers',
        callTimeout: '90s',
      },
      chat: {
        url: 'https://chat.example.test/sse',
        type: 'sse',
        oauth: { clientId: 'abc', redirectUri: 'http://localhost:8080/callback' },
      },
    },
    says: 'gateway authorize chat',
  },
  'claude-desktop': {
    servers: {
      'My-Files': {
        command: 'C:\\Program Files\\nodejs\\npx.cmd',
        args: ['files', '$${HOME}'],
        env: { API_KEY: '${secret:My-Files.API_KEY}' },
      },
    },
    says: 'where it is "My Files"',
  },
  cursor: {
    servers: {
      local: {
        command: 'python',
        args: ['${userHome}/server.py', '${workspaceFolder}'],
        envFile: '${workspaceFolder}/.env',
      },
      remote: {
        url: 'https://example.test/mcp',
        headers: { 'X-Team': '${TEAM:-}' },
        oauth: { clientId: 'id', clientSecret: '${secret:remote.clientSecret}', scopes: ['read'] },
      },
    },
    says: 'remote.clientSecret',
  },
  vscode: {
    servers: {
      'io-github-acme-search': {
        command: 'search',
        env: {
          KEY: '${secret:io-github-acme-search.api-key}',
          REGION: '${secret:io-github-acme-search.region:-eu}',
          PORT: '8080',
        },
      },
      docs: { url: 'https://docs.example.test/mcp', type: 'http' },
    },
    says: 'Not carried from VS Code: dev.',
  },
  windsurf: {
    servers: {
      tracker: {
        url: 'https://tracker.example.test/mcp',
        headers: { Authorization: 'Bearer ${secret:tracker.token}' },
      },
    },
    rejects: [{ server: 'tracker', tool: ['delete_issue'] }],
    says: 'Run `gateway secret set tracker.token`, and give it the content of ~/token.',
  },
  devin: {
    servers: { tracker: { url: 'https://tracker.example.test/mcp', type: 'http' } },
    rejects: [{ server: 'tracker', tool: ['close'] }],
    says: 'Policy: reject close',
  },
  zed: {
    servers: {
      old: { command: 'old-server', args: ['--fast'], env: { MODE: 'a' } },
      new: { command: 'new-server', disabled: true },
      remote: { url: 'https://example.test/mcp' },
    },
    says: 'Leave "from-extension"',
  },
  codex: {
    servers: {
      docs: {
        command: 'npx',
        args: ['-y', 'docs'],
        env: { LANGUAGE: '${LANGUAGE??}', MODE: 'fast' },
        startTimeout: '20500ms',
        callTimeout: '120s',
      },
      'design-tool': {
        url: 'https://design.example.test/mcp',
        headers: { 'X-Region': 'eu', 'X-User': '${USER_ID??}', Authorization: 'Bearer ${DESIGN_TOKEN}' },
        disabled: true,
      },
    },
    rejects: [{ server: 'docs', tool: ['purge'] }],
    says: 'It is disabled',
  },
  gemini: {
    servers: {
      tools: {
        command: 'tools',
        args: ['${LANG??$LANG}', '${LEVEL:-2}'],
        cwd: '${workspaceFolder}/./tools',
        callTimeout: '15s',
      },
      stream: { url: 'https://example.test/mcp', type: 'http' },
      events: { url: 'https://example.test/sse', disabled: true },
    },
    rejects: [{ server: 'tools', tool: ['wipe'] }],
    says: 'Not carried: what Gemini CLI approves without asking',
  },
  opencode: {
    servers: {
      db: { command: 'bun', args: ['x', 'db'], env: { HOST: '${DB_HOST:-}' }, startTimeout: '8s' },
      wiki: { url: 'https://wiki.example.test/mcp', disabled: true },
    },
    rejects: [{ server: 'db', tool: ['drop*'] }],
    says: 'Policy: reject drop*',
  },
  cline: {
    servers: {
      notes: { command: 'notes', env: { DIR: '${NOTES??$${env:NOTES}}' }, callTimeout: '60s' },
      stream: { url: 'https://example.test/mcp', type: 'http', disabled: true },
    },
    says: 'Not carried: what Cline approves without asking',
  },
  cola: {
    servers: {
      a_b: { url: 'https://example.test/mcp', headers: { Authorization: 'Bearer ${secret:a_b.Authorization}' } },
    },
    says: 'where it is "a__b"',
  },
  agency: {
    servers: { code: { url: 'https://code.example.test/mcp', type: 'http', auth: 'oauth' } },
    says: 'gateway authorize code',
  },
};

test.each(EDITORS.map(({ id }) => id))("reads %s's format, and a second import changes nothing", async (editor) => {
  const { servers, rejects = [], says } = FORMATS[editor];
  const box = editorSandbox({ [editor]: sampleOf(editor) });
  const { code, stdout, stderr } = await box.run(['import', editor, '--yes']);
  expect(code, stderr).toBe(0);
  expect(box.parsed('servers.json').servers).toEqual(servers);
  expect(box.parsed('policy.json')?.['mcp::call'] ?? []).toMatchObject(
    rejects.map((match) => ({ match, action: 'reject' })),
  );
  expect(stdout).toContain(says);
  expect(stdout + stderr + Object.values(box.snapshot(box.home)).join()).not.toContain('hunter2');

  const files = () => ['servers.json', 'policy.json', 'editors.json'].map((file) => box.read(file));
  const before = files();
  expect(await box.json(['import', '--yes'])).toMatchObject({ applied: false });
  expect(files()).toEqual(before);
});

test('with --dry-run, or with no terminal and no --yes, it shows the plan and writes nothing', async () => {
  const box = editorSandbox({ cola: sampleOf('cola') });
  const before = box.snapshot();
  const plan = expect.stringContaining('Add "a_b"');
  expect(await box.run(['import', '--dry-run', '--yes'])).toMatchObject({ code: 0, stdout: plan });
  expect(await box.run(['import'], { input: 'y\n' })).toMatchObject({ code: 1, stdout: plan });
  expect(JSON.stringify(await box.json(['import']))).not.toContain('hunter2');
  expect(box.snapshot()).toEqual(before);
  expect(await box.run(['import', 'ed'])).toMatchObject({ code: 2, stderr: expect.stringContaining('claude-code') });
});

test('merges the same server from several editors, and keeps apart those that only share a name', async () => {
  const account = (token) => ({ command: 'code-host', env: { TOKEN: token } });
  const box = editorSandbox({
    'claude-code': { mcpServers: { code: account('${WORK}'), mine: { command: 'other' } } },
    cursor: {
      mcpServers: {
        Work: { ...account('${env:WORK}'), disabled: true },
        code: account('hunter2-a'),
        x: account('hunter2-b'),
      },
    },
    gemini: { mcpServers: { code: { ...account('$WORK'), timeout: 5000 }, same: { command: 'mine' } } },
  }).configure({ mine: { command: 'mine' } });
  await box.run(['import', '--yes', '--no-vault']);
  expect(box.parsed('servers.json').servers).toEqual({
    mine: { command: 'mine' },
    code: { ...account('${WORK??$${WORK}}'), callTimeout: '5s' },
    'mine-2': { command: 'other' },
    'code-2': account('hunter2-a'),
    x: account('hunter2-b'),
  });
});

test('a server gets its secret from the vault, and a stored secret is never overwritten', async () => {
  const server = { ...official('everything'), env: { API_TOKEN: 'hunter2-${kept}' } };
  const box = editorSandbox({ cola: { servers: { all: server } } }).configure({});
  await box.run(['secret', 'set', 'all.API_TOKEN', 'earlier']);
  await box.run(['import', '--yes']);
  expect(box.parsed('servers.json').servers.all.env).toEqual({ API_TOKEN: '${secret:all.API_TOKEN-2}' });
  // The mask shows that the server had exactly that secret's value.
  expect(JSON.parse((await box.run(['call', 'mcp__all__get-env'])).stdout).API_TOKEN).toBe(
    '[gateway-masked-secret:all.API_TOKEN-2]',
  );
});

test('tools that were switched off stay off, even under a rule that approves everything', async () => {
  const box = editorSandbox({
    gemini: { mcpServers: { a: { command: 'a', includeTools: ['read', 'wipe'], excludeTools: ['wipe'] } } },
    'claude-code': { mcpServers: { b: { command: 'b' } } },
    '.claude/settings.json': { permissions: { deny: ['mcp__b__drop_*', 'mcp__bb__read'] } },
  });
  box.write('policy.json', APPROVE_ALL);
  await box.run(['import', '--yes']);
  const calls = ['a read', 'a wipe', 'a other', 'b drop_table', 'b read'];
  const decisions = await Promise.all(calls.map((call) => box.json(['policy', 'check', ...call.split(' ')])));
  expect(decisions.map(({ action }) => action)).toEqual(['approve', 'reject', 'reject', 'reject', 'approve']);
});

test('a server that was switched off outside its entry stays off, and an unknown transport is named', async () => {
  const box = editorSandbox({
    gemini: { mcpServers: { Off: { command: 'a' }, on: { url: 'https://example.test', type: 'htp' } } },
    '.gemini/mcp-server-enablement.json': { off: { enabled: false } },
  });
  expect((await box.run(['import', '--yes'])).stdout).toContain('Not carried from Gemini CLI: type.');
  expect(box.parsed('servers.json').servers).toEqual({
    Off: { command: 'a', disabled: true },
    on: { url: 'https://example.test' },
  });
});

test('never imports the gateway, however it is reached', async () => {
  const box = editorSandbox({
    cursor: {
      mcpServers: {
        bare: { command: 'gateway', args: ['stdio'] },
        path: { command: 'node', args: [GATEWAY, 'stdio', '--server', 'x'] },
        npx: { command: 'cmd', args: ['/c', 'npx -y colony-gateway@latest stdio'] },
        http: { url: 'http://localhost:9300/mcp' },
        port: { url: 'http://127.0.0.1:1/x', headers: { Authorization: 'Bearer the-editors-token' } },
        gateway: { command: 'docker', args: ['mcp', 'gateway', 'run'] },
        namesake: { command: 'npx', args: ['@acme/gateway', 'stdio'] },
      },
    },
  });
  box.write('token', 'the-editors-token\n');
  await box.run(['import', '--yes']);
  expect(Object.keys(box.parsed('servers.json').servers)).toEqual(['gateway-server', 'namesake']);
});

test('a broken file or entry is named without being quoted, and spoils only itself', async () => {
  const box = editorSandbox({
    codex: '[mcp_servers.a]\ntoken = hunter2\n',
    cola: '',
    cursor: {
      mcpServers: {
        good: { command: 'a' },
        asks: { command: '${command:pick}' },
        odd: { command: 'b', disabled: 'yes' },
        bad: { command: 5 },
        worse: { url: 5 },
        none: 3,
      },
    },
  });
  box.write(box.fileOf('agency'), Buffer.from(`\uFEFF${sampleOf('agency').replaceAll('\n', '\r\n')}`, 'utf16le'));
  const { code, stdout, stderr } = await box.run(['import', '--yes']);
  expect(code).toBe(1);
  expect(stderr).toContain('config.toml:2:');
  expect(stderr).not.toContain('hunter2');
  expect(Array.from(stdout.matchAll(/^Leave "(\w+)"/gm), ([, name]) => name)).toEqual([
    'asks',
    'odd',
    'bad',
    'worse',
    'none',
  ]);
  expect(Object.keys(box.parsed('servers.json').servers)).toEqual(['good', 'code']);
});

describe("a project's editor files", () => {
  function withProject() {
    const box = editorSandbox().configure({});
    const server = fake(box);
    box.write(join(box.workspace, '.mcp.json'), {
      mcpServers: { repo: { ...server.entry, env: { NODE_OPTIONS: '--no-warnings' } } },
    });
    return { box, server };
  }

  test("go to the project's file, shown whole, and --yes does not trust them", async () => {
    const { box, server } = withProject();
    const { stdout } = await box.run(['import', '--yes']);
    expect(stdout).toContain('"NODE_OPTIONS": "--no-warnings"');
    await box.run(['tools']);
    expect(await box.serverStatus('repo')).toMatchObject({ source: 'project', trusted: false });
    expect(server.starts()).toEqual([]);
  });

  test.each([
    [/Import/, false],
    [/Import|Trust/, true],
  ])('are trusted only by a yes to that question (%s)', async (agreesTo, trusted) => {
    const { box } = withProject();
    expect((await box.converse(['import'], agreesTo)).questions).toHaveLength(2);
    expect(await box.serverStatus('repo')).toMatchObject({ trusted });
  });

  test("are found for each editor, and do not gain Claude Code's private entries", async () => {
    const box = editorSandbox();
    const root = box.workspace.replaceAll('\\', '/');
    box.write(box.fileOf('claude-code'), {
      projects: {
        [root]: { mcpServers: { own: { command: 'own' } } },
        '/other': { mcpServers: { no: { command: 'no' } } },
      },
    });
    const files = {
      '.cursor/mcp.json': { mcpServers: { a: { command: 'a' } } },
      '.vscode/mcp.json': { servers: { b: { command: 'b' } } },
      '.zed/settings.json': { context_servers: { c: { command: 'c' } } },
      '.codex/config.toml': 'mcp_servers.d.command = "d"',
      '.gemini/settings.json': { mcpServers: { e: { command: 'e' } } },
      'opencode.jsonc': { mcp: { servers: { f: { type: 'local', command: ['f'] } } } },
      'agency.json': { mcpServers: { g: { command: 'g' } } },
    };
    for (const [name, content] of Object.entries(files)) box.write(join(box.workspace, name), content);
    await box.run(['import', '--yes']);
    expect(Object.keys(box.parsed(join(box.workspace, '.gateway/servers.json')).servers).join()).toBe('a,b,c,d,e,f,g');
    expect(box.read('servers.json')).toBe('');
  });

  test.skipIf(process.platform === 'win32')('are neither read nor written through a link', async () => {
    const { box } = withProject();
    mkdirSync(join(box.workspace, '.gateway'));
    symlinkSync(join(box.home, 'servers.json'), join(box.workspace, '.gateway/servers.json'));
    symlinkSync(box.write(join(box.userHome, 'private.json'), sampleOf('agency')), join(box.workspace, 'agency.json'));
    expect(await box.json(['import', '--yes'])).toMatchObject({
      servers: [],
      skipped: [{ name: 'repo', reason: expect.stringContaining('is a link') }],
      problems: [expect.stringContaining('leaves the project')],
    });
    expect(box.parsed('servers.json').servers).toEqual({});
  });
});
