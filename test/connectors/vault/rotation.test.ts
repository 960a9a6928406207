import { cpSync, readFileSync } from 'node:fs';
import { expect, test, vi } from 'vitest';
import { readBackup, writeBackup } from '../../../config/editors/backups.ts';
import { locate } from '../../../config/locations.ts';
import { HomeBackupCipher } from '../../../connectors/vault/backup-cipher.ts';
import { Vault, VAULT_TABLES } from '../../../connectors/vault/vault.ts';
import { reencryptBackups } from '../../../gateway/app/editor-backups.ts';
import { Store } from '../../../store/store.ts';
import { sandbox } from '../../support/sandbox.ts';

const files = vi.hoisted(() => ({ onWrite: () => {} }));
vi.mock('../../../system/atomic-write.ts', async (original) => {
  const { writeAtomically } = await original();
  return {
    async writeAtomically(...given) {
      files.onWrite();
      await writeAtomically(...given);
      files.onWrite();
    },
  };
});

async function open(box) {
  const locations = locate(undefined, box.home);
  const store = await Store.open(locations.database, [VAULT_TABLES]);
  box.onClose(() => store.close());
  const vault = new Vault(store, locations.vaultKey, box.env);
  const backup = `${box.home}/backups/editor.enc`;
  const cipher = () => new HomeBackupCipher(locations, box.env);
  return {
    vault,
    key: () => readFileSync(locations.vaultKey, 'utf8'),
    rotate: () => vault.rotateKey(() => reencryptBackups(locations, box.env)),
    writeBackup: () => writeBackup(backup, Buffer.from('an editor'), cipher()),
    contents: async () => [await vault.get('one'), String(await readBackup(backup, cipher()))],
  };
}

test('the files at every step of a rotation open, and the rotation can be run again from there', async () => {
  const box = sandbox();
  const [home, neighbour] = [await open(box), await open(box)];
  await home.vault.set('one', 'a value');
  await home.writeBackup();
  const [oldKey, sealed] = [home.key(), await neighbour.vault.encrypt('text', 'kept elsewhere')];

  // A kill leaves the files as they are at that moment. The transaction between two writes is atomic.
  const killed = [];
  files.onWrite = () => {
    killed.push(sandbox());
    cpSync(box.home, killed.at(-1).home, { recursive: true, filter: (path) => !/run$|-shm$/.test(path) });
  };
  expect(await home.rotate()).toMatchObject({ rotated: true, key: 'file', items: 1 });
  files.onWrite = () => {};
  expect(home.key()).toMatch(/^\w{64}\n$/);
  expect(home.key()).not.toBe(oldKey);
  expect(await neighbour.vault.decrypt('text', sealed)).toBe('kept elsewhere');

  expect(killed).toHaveLength(6);
  for (const copy of killed) {
    const left = await open(copy);
    expect(await left.contents()).toEqual(['a value', 'an editor']);
    await left.rotate();
    expect([await left.contents(), left.key().length]).toEqual([['a value', 'an editor'], 65]);
  }
  box.write('vault.key', oldKey);
  await expect((await open(box)).vault.get('one')).rejects.toThrow('is not the one');
});
