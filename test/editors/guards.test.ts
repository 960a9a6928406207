import { stringify } from 'smol-toml';
import { expect, onTestFinished, test } from 'vitest';
import { askers, compare, withoutPrefix } from './support/compare.ts';
import { claudeCode, codex, gemini } from './support/editors.ts';
import { call, NOT_OFFERED } from './support/model.ts';
import { filesystem, memory, readFile, recall, remember, remembered, writeFile } from './support/servers.ts';
import { User } from './support/user.ts';

const BLOCK = 'echo Blocked by the hook >&2; exit 2';
const hook = (matcher, command) => [{ matcher, hooks: [{ type: 'command', command }] }];
const containing = (...texts) => texts.map((text) => expect.stringContaining(text));

/** The ways in which a model could ask `call_tool` for the tool of a step. */
const throughCallTool = (server, tool, { args }) =>
  [`${server}__${tool}`, `mcp__${server}__${tool}`].map((name) =>
    call('gateway', 'call_tool', { name, arguments: args }),
  );

/**
 * Tries to write a file, read one, store a note and read the notes, and then to write and store through `call_tool`. The
 * person says yes to everything. The starter policy approves the two reads.
 */
function compareGuards(editor, setUp, checkPlan = () => {}) {
  return compare({
    setUp(user) {
      setUp(user);
      user.writeProject('notes.txt', 'Some notes');
    },
    moveIn: async (user) => checkPlan(await user.walkThrough()),
    async scenario(user) {
      const [write, store] = [writeFile(user, 'new.txt'), remember('Ada')];
      const session = await user.open(editor);
      const turn = await session.turn([write, readFile(user, 'notes.txt'), store, recall()]);
      await session.turn([
        ...throughCallTool('filesystem', 'write_file', write),
        ...throughCallTool('memory', 'create_entities', remember('Bob')),
      ]);
      return {
        results: turn.results.map(withoutPrefix),
        askers: askers(turn),
        file: user.readProject('new.txt'),
        remembered: remembered(user),
      };
    },
  });
}

const servers = (user) => ({ filesystem: filesystem(user), memory: memory(user) });

const CLAUDE_RULES = {
  permissions: {
    allow: ['mcp__filesystem', 'mcp__memory'],
    ask: ['mcp__filesystem__read_text_file'],
    deny: ['mcp__memory__create_entities'],
  },
  hooks: { PreToolUse: hook('mcp__filesystem__write_file', BLOCK) },
};

test.for(['user', 'project'])(
  "Claude Code's hook and its allow, ask and deny rules hold, in %s settings",
  async (place) => {
    const outcome = await compareGuards(claudeCode, (user) => {
      claudeCode.configure(user, servers(user), place === 'user' ? CLAUDE_RULES : {});
      if (place === 'project') user.writeProject('.claude/settings.json', CLAUDE_RULES);
    });
    expect(outcome).toEqual({
      results: containing('Blocked by the hook', 'Some notes', NOT_OFFERED, 'entities'),
      askers: ['editor'],
      file: '',
      remembered: [],
    });
  },
);

test("Claude Code's hook holds if its script compares the tool's name, and the plan says how", async () => {
  const outcome = await compareGuards(
    claudeCode,
    (user) => {
      const script = user.writeHome('guard.sh', `if grep -q '"mcp__filesystem__write_file"'; then ${BLOCK}; fi\n`);
      claudeCode.configure(user, servers(user), {
        permissions: { deny: ['mcp__memory__create_entities'] },
        hooks: { PreToolUse: hook('mcp__.*', `sh ${script}`) },
      });
    },
    (plan) => expect(plan).toContain('Serve "filesystem" under its own name'),
  );
  expect(outcome).toEqual({
    results: containing('Blocked by the hook', 'Some notes', NOT_OFFERED, 'entities'),
    askers: ['editor', 'editor'],
    file: '',
    remembered: [],
  });
});

test("Codex's disabled tools and approval modes hold", async () => {
  const outcome = await compareGuards(codex, (user) =>
    codex.configure(user, {
      filesystem: {
        ...filesystem(user),
        disabled_tools: ['write_file'],
        tools: { read_text_file: { approval_mode: 'prompt' } },
      },
      memory: { ...memory(user), tools: { create_entities: { approval_mode: 'approve' } } },
    }),
  );
  expect(outcome).toEqual({
    results: containing(NOT_OFFERED, 'Some notes', 'Ada', 'Ada'),
    askers: ['editor'],
    file: '',
    remembered: ['Ada'],
  });
});

test("Gemini CLI's excluded tools and policy rules hold", async () => {
  const rule = (mcpName, toolName, decision) => ({ mcpName, toolName, decision, priority: 100 });
  const outcome = await compareGuards(gemini, (user) => {
    gemini.configure(user, {
      filesystem: filesystem(user),
      memory: { ...memory(user), excludeTools: ['create_entities'] },
    });
    const rules = [rule('filesystem', 'write_file', 'deny'), rule('memory', 'read_graph', 'allow')];
    user.writeHome('.gemini/policies/mine.toml', stringify({ rule: rules }));
  });
  expect(outcome).toEqual({
    results: containing(NOT_OFFERED, 'Some notes', NOT_OFFERED, 'entities'),
    askers: ['editor'],
    file: '',
    remembered: [],
  });
});

// Gemini CLI runs no hooks in ACP mode, so this one is headless.
test("Gemini CLI's hook holds", async () => {
  const outcome = await compare({
    setUp(user) {
      const hooks = { BeforeTool: hook('mcp_memory_create_entities', BLOCK) };
      const allowed = ['mcp_memory_create_entities', 'mcp_memory_read_graph'];
      gemini.configure(user, { memory: memory(user) }, { hooks, tools: { allowed } });
    },
    moveIn: (user) => user.moveIn(gemini),
    async scenario(user) {
      const { results } = await user.runHeadless(gemini, [remember('Ada'), recall()]);
      return { results: results.map(withoutPrefix), remembered: remembered(user) };
    },
  });
  expect(outcome).toEqual({ results: containing('Blocked by the hook', 'entities'), remembered: [] });
});

test.for([
  ['Claude Code', claudeCode, '.claude/settings.json', { permissions: { deny: ['mcp__memory__create_entities'] } }],
  ['Gemini CLI', gemini, '.gemini/settings.json', { tools: { exclude: ['mcp_memory_create_entities'] } }],
])("%s's deny rule holds if the project gains it after `install`", async ([, editor, file, rules]) => {
  const user = new User();
  onTestFinished(() => user.close());
  editor.configure(user, servers(user), {});
  await user.walkThrough();
  user.writeProject(file, rules);
  const { results } = await (await user.open(editor)).turn([remember('Ada'), recall()]);
  expect([results, remembered(user)]).toEqual([containing("The editor's own settings", 'entities'), []]);
});
