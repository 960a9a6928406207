import { readFileSync, statSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { create } from 'tar';
import { expect, test } from 'vitest';
import { hasBubblewrap } from '../../support/confinement.ts';
import { installedFiles, npmRegistryFor, npx } from '../../support/packages.ts';
import { sandbox } from '../../support/sandbox.ts';

const KEY = 'a key that is in the env file';

test('a backup has no key, and a restore keeps the key and the revocations since', async () => {
  const box = sandbox().configure({ kept: { command: 'kept' } });
  box.write('env', `OTHER=1\nGATEWAY_SECRET_KEY="${KEY}"\n`);
  box.write('users/member/user-data/a/diary', 'dear diary');
  symlinkSync(join(box.home, 'env'), join(box.home, 'users/member/user-data/a/link'));
  const gateway = await box.serve();
  await box.run(['secret', 'set', 'WORD'], { input: 'a stored word' });
  const issue = (user) => box.json(['token', 'create', '--user', user]);
  const [revoked] = await Promise.all(['careless', 'leaver', 'stayer'].map(issue));
  const file = join(box.root, 'saved.tar.gz');
  expect(await box.run(['backup', file])).toMatchObject({ code: 0 });
  expect(gunzipSync(readFileSync(file)).includes(KEY)).toBe(false);
  if (process.platform !== 'win32') expect(statSync(file).mode & 0o077).toBe(0);

  await box.run(['token', 'revoke', revoked.id]);
  await box.run(['user', 'remove', 'leaver', '--yes']);
  box.configure({}).remove('users/member');
  const restore = async (...args) => (await box.run(['restore', ...args])).stderr;
  expect(await restore(file, '--yes')).toContain('is using this home');
  gateway.child.kill();
  await gateway.child.exited;
  const cut = box.write(join(box.root, 'cut'), readFileSync(file).subarray(0, -30));
  expect(await restore(cut, '--yes')).toContain('Nothing was changed');
  expect(await restore(file)).toContain('add --yes');
  expect(box.read('servers.json')).not.toContain('kept');

  const restored = await box.json(['restore', file, '--yes']);
  expect(restored).toMatchObject({ revokedAgain: { tokens: [revoked.id], users: ['leaver'] }, vault: { error: null } });
  expect(await box.json(['token', 'list'])).toMatchObject([{ user: 'stayer' }]);
  expect([box.read('servers.json'), box.read('users/member/user-data/a/diary')]).toEqual([
    expect.stringContaining('kept'),
    'dear diary',
  ]);
  // This byte of the header is 2 for a store with a write-ahead log.
  expect(readFileSync(join(box.home, 'gateway.db'))[18]).toBe(2);
  expect(box.read(join(restored.previous, 'servers.json'))).toContain('servers');

  // A plain tar archive of a home restores too, from stdin, on a machine that lacks the key.
  const other = sandbox();
  const input = create({ cwd: box.home, sync: true }, ['./gateway.db', './servers.json']).read();
  expect(await other.run(['restore', '-'], { input })).toMatchObject({
    code: 0,
    stderr: expect.stringContaining('need the key'),
  });
});

test('a backup has the data that an installed server keeps beside its code, and not the code', async () => {
  const box = sandbox().configure({ notes: { ...npx('notes-mcp@latest'), sandbox: Boolean(hasBubblewrap) } });
  (await npmRegistryFor(box)).release('1.0.0');
  const file = join(box.root, 'saved.tar.gz');
  await box.run(['call', 'notes.write', 'text=before']);
  expect(await box.run(['backup', file])).toMatchObject({ code: 0 });
  await box.run(['call', 'notes.write', 'text=after']);

  expect(await box.run(['restore', file, '--yes'])).toMatchObject({ code: 0 });
  expect(installedFiles(box, 'server.js')).toEqual([]);
  expect((await box.run(['call', 'notes.read'])).stdout).toContain('before');

  const elsewhere = sandbox();
  elsewhere.write('../user/.npmrc', box.read('../user/.npmrc'));
  await elsewhere.run(['restore', file, '--yes']);
  expect((await elsewhere.run(['call', 'notes.read'])).stdout).toContain('before');
});
