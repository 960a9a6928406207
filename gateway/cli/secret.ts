import { existsSync } from 'node:fs';
import { backupFolder } from '../../config/editors/backups.ts';
import { recordFile } from '../../config/editors/record.ts';
import { SECRET_NAME } from '../../config/variables.ts';
import { MAX_SECRET_LENGTH } from '../../connectors/vault/stored-secrets.ts';
import type { Admin } from '../admin/client.ts';
import { withAdmin } from './admin-access.ts';
import { type CommonOptions, contextOf } from './context.ts';
import { ago, confirm, isInteractive, printJson, printTable, promptHidden, say, UsageError } from './terminal.ts';

const NOT_A_SECRET = 'A secret is UTF-8 text of 1 to 65,536 characters. Nothing was stored.';

function checkName(name: string): void {
  if (!SECRET_NAME.test(name)) throw new UsageError('A secret\'s name has only letters, digits, ".", "-" and "_".');
}

/**
 * Reads UTF-8, or UTF-16 with a byte order mark as PowerShell saves it. Other bytes are refused, because decoding would
 * change the value.
 */
async function readPiped(): Promise<string> {
  let bytes = Buffer.alloc(0);
  for await (const chunk of process.stdin as AsyncIterable<Buffer>) {
    bytes = Buffer.concat([bytes, chunk]);
    if (bytes.length > 4 * MAX_SECRET_LENGTH) throw new UsageError(NOT_A_SECRET);
  }
  const encoding = { fffe: 'utf-16le', feff: 'utf-16be' }[bytes.toString('hex', 0, 2)] ?? 'utf-8';
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch {
    throw new UsageError(NOT_A_SECRET);
  }
}

/** Reads a value that is typed without echo, or piped in. The final line break is not part of the value. */
async function readValue(name: string): Promise<string> {
  if (!isInteractive()) return (await readPiped()).replace(/\r?\n$/, '');
  return (await promptHidden(`Value of ${name} (it is not shown): `)) ?? '';
}

type SecretOptions = CommonOptions & { own?: boolean };

/**
 * Whether the command is about the person's own secret. A member has no others. An operator's personal key must not
 * become a shared secret just because they left out --own.
 */
async function isOwn(admin: Admin, name: string, { own }: SecretOptions): Promise<boolean> {
  if (own) return true;
  const { isOperator, secrets } = await admin.run('userSecrets', {});
  return !isOperator || secrets.some((one) => one.name === name && one.servers.length > 0 && !one.isAlsoShared);
}

export async function set(name: string, given: string | undefined, options: SecretOptions): Promise<void> {
  checkName(name);
  const value = given ?? (await readValue(name));
  if (value === '' || value.length > MAX_SECRET_LENGTH || value.includes('\0')) throw new UsageError(NOT_A_SECRET);
  await withAdmin(options, async (admin) => {
    if (await isOwn(admin, name, options)) {
      const { servers } = await admin.run('setUserSecret', { name, value });
      if (options.json) printJson({ name, own: true, servers });
      const use =
        servers.length > 0 ? `Only your calls to ${servers.join(', ')} use it.` : `Use it as \${userSecret:${name}}.`;
      return say(`Stored as your own. ${use}`);
    }
    const vault = await admin.run('setSecret', { name, value });
    if (options.json) printJson({ name, key: vault.key });
    say(`Stored. Use it as \${secret:${name}}. The vault's key is in ${vault.location}.`);
  });
  if (given !== undefined)
    say("A value on the command line stays in your shell's history. Leave it out to be asked for it.");
}

export async function list(options: SecretOptions): Promise<void> {
  const [own, secrets] = await withAdmin(options, async (admin) => {
    const { isOperator, secrets: listed } = await admin.run('userSecrets', {});
    return [listed, isOperator && !options.own ? await admin.run('secrets', {}) : undefined] as const;
  });
  if (!secrets) {
    if (options.json) return printJson(own);
    if (own.length === 0) return say('No server asks for a key of your own.');
    const rows = own.map(({ name, servers, updatedAt }) => [name, ago(updatedAt) ?? 'not set', servers.join() || null]);
    return printTable(['YOUR SECRET', 'SET', 'SERVERS'], rows);
  }
  if (own.length > 0) say('To list your own keys, add --own.');
  if (options.json) printJson(secrets);
  else if (secrets.length === 0) say('No secret is stored.');
  else
    printTable(
      ['SECRET', 'SET'],
      secrets.map(({ name, updatedAt }) => [name, ago(updatedAt)]),
    );
}

export async function remove(name: string, options: SecretOptions): Promise<void> {
  checkName(name);
  await withAdmin(options, async (admin) =>
    admin.run((await isOwn(admin, name, options)) ? 'removeUserSecret' : 'removeSecret', { name }),
  );
  if (options.json) printJson({ name, removed: true });
  say(`Removed ${name}.`);
}

export async function rotateKey(options: CommonOptions): Promise<void> {
  const rotation = await withAdmin(options, (admin) => admin.run('rotateKey', {}));
  const { rotated, key, location, items } = rotation;
  if (options.json) printJson(rotation);
  say(
    rotated
      ? `Items encrypted with the new key in ${location}: ${items}.`
      : `The vault already has the key in ${location}.`,
  );
  if (key === 'environment') say('You can now remove GATEWAY_PREVIOUS_SECRET_KEY.');
  say('Earlier backups need the earlier key. Make a new backup, and save the new key apart from it.');
}

export async function reset(options: CommonOptions & { yes?: boolean }): Promise<void> {
  const loss = 'This forgets every secret and every sign-in in the vault, and revokes nothing.';
  if (!options.yes && !isInteractive()) throw new UsageError(`${loss} To do that, add --yes.`);
  if (!options.yes && !(await confirm(`${loss} Go on?`))) return say('Nothing was changed.');
  const outcome = await withAdmin(options, (admin) => admin.run('resetVault', {}));
  if (options.json) printJson(outcome);
  say('The vault is empty.');
  const { locations } = contextOf(options);
  const backups = backupFolder(locations);
  if (!options.gatewayUrl && existsSync(backups))
    say(
      `The encrypted copies of your editors' entries stay, with their secrets, for \`gateway uninstall\`. To forget those too, delete ${backups} and ${recordFile(locations)}.`,
    );
}
