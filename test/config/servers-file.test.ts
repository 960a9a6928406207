import { expect, test } from 'vitest';
import { formatProblem } from '../../config/problems.ts';
import { parseServersFile } from '../../config/servers-file.ts';

const parse = (content, source = 'global') =>
  parseServersFile(typeof content === 'string' ? content : JSON.stringify(content, null, 2), 'file', source);

test('comments, trailing commas, pasted spaces and "mcpServers" read as a clean file does', () => {
  const { entries, problems } = parse(
    '// Mine\r\n{\u00A0"mcpServers": { /* one */ "a": {"command": "x\u00A0//y",},},}\x1A',
  );
  expect([entries.get('a').entry, problems]).toEqual([{ command: 'x\u00A0//y' }, []]);
});

test.each([
  ['a', { command: 'x', url: 'http://x' }, /both "command" and "url"/],
  ['a', {}, /needs "command"/],
  ['a', null, /must be an object/],
  ['a', { command: 'x', args: '-y' }, /"servers.a.args" must be a list/],
  ['a', { command: 'x', headers: { a: 'b' } }, /applies only to a server with a "url"/],
  ['a', { command: 'x', idleTimeout: 600 }, /duration with its unit/],
  ['a', { command: 'x', callTimeout: '30d' }, /from 1ms to 24d/],
  ['a', { command: 'x', disabled: 'false' }, /true or false/],
  ['a__b', { command: 'x' }, /may not hold "__"/],
  ['__proto__', { command: 'x' }, /may not hold "__"/],
  ['my server', { command: 'x' }, /only letters, digits/],
  ['gateway', { command: 'x' }, /reserved/],
])('the entry %s: %j is skipped and reported, and the others work', (name, entry, reason) => {
  const { entries, problems } = parse({ servers: { good: { command: 'x' }, [name]: entry } });
  expect([entries.get('good').entry, entries.get(name).entry]).toEqual([{ command: 'x' }, undefined]);
  expect(problems).toEqual([expect.objectContaining({ message: expect.stringMatching(reason) })]);
  expect(problems[0].line).toBeGreaterThanOrEqual(6);
});

test('an entry that is written twice is skipped, not chosen between', () => {
  const { entries } = parse(
    '{"servers": {"a": {"command": "x"}, "a": {"command": "y"}, "b": {"command": "x"}}, "mcpServers": {"b": {"command": "y"}}}',
  );
  expect([...entries.values()].map(({ entry }) => entry)).toEqual([undefined, undefined]);
});

const REMOTE = { url: 'https://example.test/mcp' };

test.each([
  [{ ...REMOTE, oauth: { peruser: true } }, /^file:6:9: "servers.a.oauth.peruser" .* nearest is "perUser"/],
  [{ command: 'x', disable: true }, /^file:5:7: .* nearest is "disabled"/],
  [{ command: 'x', disabledtools: ['a'] }, /nearest is "disabledTools"/],
  [{ command: 'x', allowedTools: ['a'] }, /allowedTools/],
  [{ command: 'x', sandbox: { writes: [] } }, /sandbox\.writes.*nearest is "write"/],
  [{ command: 'x', sandbox: { network: ['https://a.test'] } }, /not a URL/],
  [{ command: 'x', sandbox: { read: '~/notes' } }, /sandbox/],
  [{ url: 'https://a.test', sandbox: true }, /only to a server with a "command"/],
  [{ command: 'x', sandboxEnabled: true }, /sandboxEnabled/],
  [{ command: 'x', tools: { '*': { disable: true } } }, /nearest is "disabled"/],
  [{ command: 'x', tools: ['read'] }, /tools/],
  [{ command: 'x', default_tools_approval_mode: 'prompt' }, /approval_mode/],
  [{ command: 'x', enabled: 'false' }, /true or false/],
  [{ command: 'x', excludeTools: 'a' }, /must be a list/],
  [{ builtin: 'community', options: { dailycap: 1 } }, /nearest is "dailyCap"/],
  [{ ...REMOTE, oauth: { enabled: false } }, /oauth.enabled/],
  [{ ...REMOTE, scopes: ['read'], oauth: { scopes: ['write'] } }, /"servers.a.scopes"/],
  [{ ...REMOTE, tool_timeout_sec: -1 }, /^file:5:7: .*callTimeout/],
])('%j refuses its entry alone', (a, reason) => {
  const { entries, problems, refusal } = parse({ servers: { a, good: { command: 'x' } } });
  expect([entries.get('a').entry, entries.get('good').entry, refusal]).toEqual([
    undefined,
    { command: 'x' },
    undefined,
  ]);
  expect(problems.map(formatProblem)).toEqual([expect.stringMatching(reason)]);
});

test("harmless keys from editors' files are only warned of", () => {
  const harmless = { autoApprove: ['a'], alwaysAllow: [], trust: true, timeout: 60, tools: ['*'], '//': 'A note.' };
  const { entries, problems, refusal } = parse({
    inputs: [],
    globalShortcut: '',
    mcpServers: { a: { command: 'x', ...harmless } },
  });
  expect([entries.get('a').entry, refusal]).toEqual([{ command: 'x' }, undefined]);
  expect(problems.map(({ isWarning }) => isWarning)).toEqual(Array(7).fill(true));
});

test.each([
  [
    { serverUrl: 'u', transportType: 'sse', headersHelper: 'h' },
    { url: 'u', type: 'sse', headersCommand: 'h' },
  ],
  [
    { httpUrl: 'u', http_headers: { A: 'a' }, env_http_headers: { B: 'NAME' }, bearer_token_env_var: 'TOKEN' },
    { url: 'u', headers: { A: 'a', B: '${NAME}', Authorization: 'Bearer ${TOKEN}' } },
  ],
  [
    { url: 'u', scopes: ['read'], oauth: { enabled: true, client_id: 'c', callbackPort: 8080, perUser: true } },
    {
      url: 'u',
      auth: 'oauth',
      oauth: { scopes: ['read'], clientId: 'c', redirectUri: 'http://localhost:8080/callback', perUser: true },
    },
  ],
  [
    { command: 'x', environment: { A: 'a' }, env_vars: ['B'], startup_timeout_sec: 1.5, tool_timeout_sec: 2 },
    { command: 'x', env: { A: 'a', B: '${B:-}' }, startTimeout: 1500, callTimeout: 2000 },
  ],
])('%j means what it means in its editor', (a, meaning) => {
  const { entries, problems } = parse({ servers: { a } });
  expect([entries.get('a').entry, problems]).toEqual([meaning, []]);
});

test.each([
  [{ presets: {} }, 'global', /"presets"/],
  [{ mcp: { excluded: ['a'] } }, 'global', /"mcp"/],
  [{ audti: { arguments: false } }, 'global', /nearest is "audit"/],
  [{ limits: { callsInFlght: 1 } }, 'global', /^file:3:5: .*nearest is "callsInFlight"/],
  [{ limits: { nesting: 9 } }, 'project', /Settings belong in the global servers.json/],
  [{ a: { command: 'x' } }, 'project', /Servers go inside "servers"/],
])('the setting %j in the %s file refuses every server', (content, source, reason) => {
  expect(formatProblem(parse(content, source).refusal)).toMatch(reason);
});

test('an unknown key in a webhook stops notifications, and no server', () => {
  const { settings, refusal, problems } = parse({
    notify: [{ url: 'https://hooks.example.test', secert: 'unsigned' }],
  });
  expect([settings.notify, refusal, problems.length]).toEqual([undefined, undefined, 1]);
});

test('an unknown key in defaults, audit or oidc closes what that section governs', () => {
  const servers = { a: { command: 'x' } };
  expect(parse({ servers, defaults: { pinn: 'block' } }).entries.get('a').entry).toBeUndefined();
  const oidc = { issuer: 'https://id.example.test', audiance: 'ours' };
  const { entries, settings, refusal } = parse({ servers, oidc, audit: { retension: '365d' } });
  expect([entries.get('a').entry, refusal, settings.oidc]).toEqual([servers.a, undefined, undefined]);
  expect(settings.audit.arguments).toBe(false);
  expect(settings.audit.retention).toBeGreaterThan(365 * 86_400_000);
});

test.each([
  ['', /1:1: The file is empty/],
  ['[]', /1:1: .*one object/],
  ['{\n  "servers": {\n', /3:1: A closing "}" is missing/],
  ['{\n  “servers”: {}}', /2:3: .*straight double quotes/],
  ['{"servers": {"a": {"command": "C:\\Users\\x"}}}', /1:31: .*each backslash of a path twice/],
  ['{"servers": {}, "servers": {}}', /1:17: "servers" is written twice/],
  ['{"limits": {"logSize": "big"}}', /1:13: "limits.logSize" must be/],
  ['['.repeat(100_000), /nested deeper/],
])('a broken file is refused with its line and column (%#)', (text, reason) => {
  expect(() => parse(text)).toThrow(reason);
});

test.each(['"C:\\tools\\node.exe"', '"D:\\bin\\run.bat"'])(
  'the path %s, whose backslashes happen to be escapes, is not misread',
  (path) => {
    for (const entry of [`{"command": ${path}}`, `{"command": "x", "args": [${path}]}`]) {
      expect(() => parse(`{"servers": {"a": ${entry}}}`)).toThrow(/each backslash of a path twice/);
    }
  },
);
