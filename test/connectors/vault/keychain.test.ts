import { statSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { connect, textOf } from '../../support/clients.ts';
import { sandbox } from '../../support/sandbox.ts';
import { scriptedRemote } from '../../support/scripted-remote.ts';
import { lacksSecretService, privateBus } from '../../support/secret-service.ts';

async function setUp(socket) {
  const box = sandbox();
  const set = (value, env) => box.run(['secret', 'set', 'one'], { input: value, env });
  return { box, set, keychain: await privateBus(box, socket) };
}

const failure = (text) => ({ code: 1, stderr: expect.stringContaining(text) });

describe.skipIf(lacksSecretService)('with gnome-keyring', () => {
  test('the key is kept there, and is not replaced while it is locked, away or deleted', async () => {
    const { box, set, keychain } = await setUp();
    const remote = await scriptedRemote(box);
    box.configure({ keyed: { url: remote.url, headers: { 'x-one': '${secret:one}' } } });
    await keychain.unlock();
    expect(await set('first-value')).toMatchObject({ code: 0, stderr: expect.stringContaining('the system keychain') });
    const items = await keychain.items();
    expect(items).toHaveLength(1);

    await keychain.stop();
    expect(await set('second-value')).toMatchObject(failure('cannot be reached'));
    await keychain.unlock();
    await keychain.lock();
    expect(await set('second-value')).toMatchObject(failure('Unlock it'));
    const gateway = await box.serve();
    const client = await connect(box, { to: gateway });
    await expect.poll(async () => textOf(await client.call('mcp__keyed__run'))).toContain('Unlock it');

    await keychain.unlock();
    expect((await box.run(['doctor'])).stdout).toContain('Its key is in the system keychain');
    expect(textOf(await client.call('mcp__keyed__run'))).toBe('ran');
    expect(remote.seen.at(-1).headers['x-one']).toBe('first-value');
    expect((await box.run(['status'])).stdout).toContain('Vault key: the system keychain');
    expect(await keychain.items()).toEqual(items);
    gateway.child.kill();
    await gateway.child.exited;

    await keychain.remove(items[0]);
    expect(await set('second-value')).toMatchObject(failure('is not there now'));
    expect([await keychain.items(), box.read('vault.key')]).toEqual([[], '']);
  });

  test('a rotation replaces the entry, and the secrets still open', async () => {
    const { box, set, keychain } = await setUp();
    await keychain.unlock();
    await set('a-value');
    const before = await keychain.items();
    expect(await box.json(['secret', 'rotate-key'])).toMatchObject({ rotated: true, key: 'keychain', items: 1 });
    const after = await keychain.items();
    expect([after.length, after[0] === before[0]]).toEqual([1, false]);
    expect((await box.run(['doctor'])).stdout).toContain('Its key is in the system keychain');
  });

  test.each([
    ['DBUS_SESSION_BUS_ADDRESS', 'unusual-bus', {}],
    ['XDG_RUNTIME_DIR', 'bus', { DBUS_SESSION_BUS_ADDRESS: '' }],
  ])('the shared gateway finds the bus by the %s of the editor that starts it', async (_name, socket, env) => {
    const { box, set, keychain } = await setUp(socket);
    const remote = await scriptedRemote(box);
    box.configure({ keyed: { url: remote.url, headers: { 'x-one': '${secret:one}' } } });
    await keychain.unlock();
    expect(await set('a-value')).toMatchObject({ stderr: expect.stringContaining('the system keychain') });
    Object.assign(box.env, env);
    const client = await connect(box);
    expect(textOf(await client.call('mcp__keyed__run'))).toBe('ran');
    expect(remote.seen.at(-1).headers['x-one']).toBe('a-value');
  });

  test('a keychain that is locked at first use is not passed over for a file', async () => {
    const { box, set, keychain } = await setUp();
    await keychain.unlock();
    await keychain.lock();
    expect(await set('a-value')).toMatchObject(failure('GATEWAY_KEY_STORE=file'));
    expect(box.read('vault.key')).toBe('');
  });

  test('with no keychain on the bus, the key goes in a private file, unless the keychain was asked for', async () => {
    const { box, set } = await setUp();
    expect(await set('a-value', { GATEWAY_KEY_STORE: 'keychain' })).toMatchObject(failure('cannot be reached'));
    expect(await set('a-value')).toMatchObject({ code: 0, stderr: expect.stringContaining('vault.key') });
    expect(statSync(join(box.home, 'vault.key')).mode & 0o777).toBe(0o600);
  });
});
