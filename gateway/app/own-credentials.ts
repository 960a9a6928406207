import { readFileSync } from 'node:fs';
import type { Locations } from '../../config/locations.ts';
import type { Environment } from '../../system/environment.ts';
import type { Secrets } from '../../system/secrets.ts';

const VARIABLES = ['GATEWAY_SECRET_KEY', 'GATEWAY_PREVIOUS_SECRET_KEY', 'MCP_AUTH_TOKEN', 'GATEWAY_TOKEN'];

/** A server that runs unconfined can read these, even if this process never uses them. */
export function registerOwnCredentials(secrets: Secrets, { vaultKey }: Locations, env: Environment): void {
  for (const name of VARIABLES) if (env[name]) secrets.addCredential(env[name], name);
  const password = URL.parse(env.GATEWAY_DATABASE_URL ?? '')?.password;
  if (password) secrets.addCredential(password, 'database-password');
  try {
    secrets.addCredential(readFileSync(vaultKey, 'utf8').trim(), 'vault-key');
  } catch {
    // The key is kept elsewhere, or there is none yet. The vault reports a file that it cannot read.
  }
}
