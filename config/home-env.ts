import { existsSync } from 'node:fs';
import { parse } from 'dotenv';
import type { Environment } from '../system/environment.ts';
import type { Locations } from './locations.ts';
import { BrokenFile } from './problems.ts';
import { readTextFile } from './text-file.ts';

export function parseEnvFile(text: string): Record<string, string> {
  return parse(text);
}

/**
 * Fills this process's environment from `<home>/env`, where the keychain's library will also see it, and returns it.
 * A file that cannot be read is reported with the rest of the config.
 */
export function loadOwnEnvironment({ env: file }: Locations): Environment {
  try {
    for (const [name, value] of Object.entries(parseEnvFile(readTextFile(file)?.text ?? '')))
      process.env[name] ||= value;
  } catch (error) {
    if (!(error instanceof BrokenFile)) throw error;
  }
  // A background gateway inherits nothing, so it looks for the keychain where the desktop session has it.
  const bus = `/run/user/${process.getuid?.()}/bus`;
  if (!process.env.DBUS_SESSION_BUS_ADDRESS && existsSync(bus))
    process.env.DBUS_SESSION_BUS_ADDRESS = `unix:path=${bus}`;
  return { ...process.env };
}
