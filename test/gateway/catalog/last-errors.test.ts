import { expect, test } from 'vitest';
import { sandbox } from '../../support/sandbox.ts';
import { fake } from '../../support/servers.ts';

test("a server's last error outlasts the gateway, until the server starts again", async () => {
  const box = sandbox();
  box.configure({ one: fake(box).entry });
  await box.run(['call', 'mcp__one__crash', '{"code": 42}']);
  expect(await box.serverStatus('one')).toMatchObject({
    state: 'idle',
    lastError: expect.stringContaining('code 42'),
    lastErrorAt: expect.any(String),
  });
  const { stdout } = await box.run(['doctor']);
  expect(stdout).toMatch(/\bone\b/);
  expect(stdout).not.toContain('code 42');
  expect(await box.serverStatus('one')).toMatchObject({ lastError: null });
});
