// Each release is built and used for real, and then replaced with this version. That needs the release's commit, so
// these tests skip in a clone without it. kept.test.ts needs no history.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { textOf } from '../support/clients.ts';
import { ENGINES } from '../support/engines.ts';
import { isRunning } from '../support/is-running.js';
import { scene } from '../support/oauth/scene.ts';
import { hasPostgres } from '../support/postgres.ts';
import { call } from '../support/replicas.ts';
import { ROOT, Sandbox, sandbox } from '../support/sandbox.ts';
import { faulty } from '../support/servers.ts';
import { holding } from '../support/team.ts';
import { answersOfRelease, expectWhole } from './checks.ts';
import { buildRelease, hasRelease, install, RELEASES } from './releases.ts';
import { populate, runColony } from './scenario.ts';

const { version: current } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));

describe.for(Object.keys(RELEASES))('after an upgrade from %s', (version) => {
  const run = test.runIf(hasRelease(version));
  const builds = new Sandbox();
  let release;
  beforeAll(() => void (release = hasRelease(version) && buildRelease(version, join(builds.root, version))));
  afterAll(() => builds.close());

  describe.for(Object.entries(ENGINES))('on %s', ([name, engine]) => {
    test.runIf(hasRelease(version) && (name === 'sqlite' || hasPostgres))(
      'the home is whole, the sign-in still works, and Colony carries on',
      async () => {
        const { box, server } = await scene();
        install(box, release);
        const { github, facts } = await populate(box, engine, server.url);
        const answers = await answersOfRelease(box, facts);

        install(box, ROOT);
        const gateway = await expectWhole(box, engine, { facts, answers });
        expect((await call(holding(gateway, facts.tokens[1]), 'notes__read')).result.isError).toBeFalsy();
        const spent = async () => (await engine.rows(box)).colony_costs.reduce((sum, row) => sum + Number(row.cost), 0);
        const before = await spent();
        github.addComment(github.remote.issues[1], '/colony:state merge-pending', 'lead');
        await runColony(box, engine, github, ['done', 'done', undefined, undefined]);
        expect(await spent()).toBe(before + 0.25);
      },
      240_000,
    );
  });

  run("an editor's entry and its running link go on working, and uninstall gives back its file", async () => {
    const box = sandbox().configure({});
    install(box, release);
    const entry = { ...faulty(box).entry, env: { API_TOKEN: 'a-token-that-is-long-enough' } };
    const original = `${JSON.stringify({ mcpServers: { s: entry } }, null, '\t')}\n`;
    const file = box.write(join(box.userHome, '.cursor/mcp.json'), original);
    for (const command of [['import'], ['install', 'cursor']])
      expect(await box.run([...command, '--yes'])).toMatchObject({ code: 0 });

    async function openEditor() {
      const { command, args, env } = JSON.parse(box.read(file)).mcpServers.gateway;
      const words = args.map((word) => word.replace('${workspaceFolder}', box.workspace));
      const editor = new Client({ name: 'editor', version: '1' });
      box.onClose(() => editor.close());
      await editor.connect(new StdioClientTransport({ command, args: words, env: { ...box.env, ...env } }));
      const use = async (tool, input) => textOf(await editor.callTool({ name: `mcp__s__${tool}`, arguments: input }));
      const tools = async () =>
        (await editor.listTools()).tools.map(({ name }) => name).filter((one) => /__s__/.test(one));
      return { use, tools };
    }
    const running = await openEditor();
    const tools = await running.tools();
    const before = await box.json(['status']);
    expect(before).toMatchObject({ mode: 'background', version });
    const gate = join(box.root, 'gate');
    const server = await running.use('pid');
    const underWay = running.use('wait', { file: gate });
    await running.use('echo', { text: 'sent after the call that waits' });

    install(box, ROOT);
    await expect.poll(() => box.json(['status'])).toMatchObject({ mode: 'background', version: current });
    box.write(gate, '');
    expect(await underWay).toBe(server);
    await expect.poll(() => isRunning(before.pid)).toBe(false);

    for (const editor of [running, await openEditor()]) {
      expect(await editor.tools()).toEqual(tools);
      expect(JSON.parse(await editor.use('surroundings')).env).toHaveProperty('API_TOKEN');
    }
    const waited = await box.json(['audit', '--tool', 'wait']);
    expect(waited).toMatchObject([{ outcome: 'ok' }]);
    expect(await box.run(['uninstall', 'cursor', '--yes'])).toMatchObject({ code: 0 });
    expect(box.read(file)).toBe(original);
  });
});
