import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { ServerHistory } from '../../../connectors/server-history.ts';
import { LAST_ERROR_TABLES, LastErrors } from '../../../gateway/catalog/last-errors.ts';
import { GatewayError } from '../../../protocol/errors.ts';
import { Store } from '../../../store/store.ts';
import { Secrets } from '../../../system/secrets.ts';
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

test('an error that many calls get is stored once, and another error replaces it', async () => {
  const store = await Store.open(join(sandbox().home, 'test.db'), [LAST_ERROR_TABLES]);
  onTestFinished(() => store.close());
  const written = [];
  const secrets = Object.assign(new Secrets(), { redact: (text) => (written.push(text), text) });
  const history = new ServerHistory();
  await new LastErrors(store, secrets).follow({ key: 'one', server: { name: 'one' } }, history);
  const stored = () => store.tables().selectFrom('last_errors').select('message').execute();
  for (const message of ['Down.', 'Down.', 'Down.', 'Slow.']) {
    history.failed(new GatewayError('SERVER_UNAVAILABLE', message));
    await expect.poll(stored).toEqual([{ message }]);
  }
  expect(written).toEqual(['Down.', 'Slow.']);
});
