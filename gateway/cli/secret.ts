import { createInterface } from 'node:readline/promises';
import { Writable } from 'node:stream';
import { SECRET_NAME } from '../../config/variables.ts';
import type { CommonOptions } from './context.ts';
import { withAdmin } from './operate.ts';
import { ago, isInteractive, printJson, printTable, say, UsageError } from './terminal.ts';

function checkName(name: string): void {
  if (!SECRET_NAME.test(name)) throw new UsageError('A secret\'s name has only letters, digits, ".", "-" and "_".');
}

/** Typed without an echo, or piped in. The line break that ends either is not part of it. */
async function readValue(name: string): Promise<string> {
  if (!isInteractive())
    return Buffer.concat(await process.stdin.toArray())
      .toString()
      .replace(/^\uFEFF|\r?\n$/g, '');
  const silent = new Writable({ write: (_chunk, _encoding, done) => done() });
  const lines = createInterface({ input: process.stdin, output: silent, terminal: true });
  process.stderr.write(`Value of ${name} (it is not shown): `);
  try {
    return await lines.question('').catch(() => '');
  } finally {
    lines.close();
    say('');
  }
}

export async function set(name: string, given: string | undefined, options: CommonOptions): Promise<void> {
  checkName(name);
  const value = given ?? (await readValue(name));
  if (value === '' || value.length > 65_536 || value.includes('\0'))
    throw new UsageError('A secret is text of 1 to 65,536 characters. Nothing was stored.');
  const vault = await withAdmin(options, (admin) => admin.run('setSecret', { name, value }));
  if (options.json) printJson({ name, key: vault.key });
  say(`Stored. Use it as \${secret:${name}}. The vault's key is in ${vault.location}.`);
  if (given !== undefined)
    say("A value on the command line stays in your shell's history. Leave it out to be asked for it.");
}

export async function list(options: CommonOptions): Promise<void> {
  const secrets = await withAdmin(options, (admin) => admin.run('secrets', {}));
  if (options.json) printJson(secrets);
  else if (secrets.length === 0) say('No secret is stored.');
  else
    printTable(
      ['SECRET', 'SET'],
      secrets.map(({ name, updatedAt }) => [name, ago(updatedAt)]),
    );
}

export async function remove(name: string, options: CommonOptions): Promise<void> {
  checkName(name);
  await withAdmin(options, (admin) => admin.run('removeSecret', { name }));
  if (options.json) printJson({ name, removed: true });
  say(`Removed ${name}.`);
}
