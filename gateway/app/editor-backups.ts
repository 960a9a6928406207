import type { BackupCipher } from '../../config/editors/backups.ts';
import { encryptHome, reencryptHome } from '../../config/editors/encrypt-home.ts';
import type { Locations } from '../../config/locations.ts';
import { HomeBackupCipher } from '../../connectors/vault/backup-cipher.ts';
import type { Environment } from '../../system/environment.ts';

/** Returns the cipher for a home's editor backups, after encrypting any that an earlier version left in plain text. */
export async function openBackups(locations: Locations, env: Environment): Promise<BackupCipher> {
  const cipher = new HomeBackupCipher(locations, env);
  await encryptHome(locations, cipher);
  return cipher;
}

/** The backups may be encrypted with the same key as the vault, so they follow it when it is rotated. */
export function reencryptBackups(locations: Locations, env: Environment): Promise<void> {
  return reencryptHome(locations, new HomeBackupCipher(locations, env));
}
