import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, rmSync, writeFileSync, chmodSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { createInterface } from 'node:readline';
import { isLinuxCi } from './ci.js';
import { freePort, unprivileged } from './postgres.ts';

const binary = [...(process.env.PATH ?? '').split(delimiter), '/usr/sbin']
  .map((folder) => join(folder, 'pgbouncer'))
  .find((file) => existsSync(file));

/** True in CI on Linux regardless, so that a missing PgBouncer fails there. */
export const hasPgBouncer = Boolean(binary || isLinuxCi);

/** Starts PgBouncer in front of a database, with these lines in its config. Resolves with the URL that goes through it. */
export async function pgBouncer(box, url, settings) {
  if (!binary) throw new Error('pgbouncer is not on PATH or in /usr/sbin. Install its package.');
  const [address, port] = [new URL(url), await freePort()];
  const folder = mkdtempSync(join(tmpdir(), 'gw-pgbouncer-'));
  const file = join(folder, 'pgbouncer.ini');
  const lines = [
    '[databases]',
    `* = host=127.0.0.1 port=${address.port} user=postgres`,
    '[pgbouncer]',
    'listen_addr = 127.0.0.1',
    `listen_port = ${port}`,
    'unix_socket_dir =',
    'auth_type = any',
    ...settings,
  ];
  writeFileSync(file, `${lines.join('\n')}\n`);
  chmodSync(folder, 0o755);
  chmodSync(file, 0o644);
  const child = spawn(binary, [file], { ...(await unprivileged()), cwd: folder, stdio: ['ignore', 'ignore', 'pipe'] });
  const closed = once(child, 'close');
  box.onClose(() => (child.kill('SIGKILL'), closed.then(() => rmSync(folder, { recursive: true }))));
  const log = [];
  const ready = new Promise((resolve) =>
    createInterface({ input: child.stderr }).on('line', (line) => {
      log.push(line);
      if (line.includes('process up')) resolve(true);
    }),
  );
  if (!(await Promise.race([ready, closed.then(() => false)])))
    throw new Error(`PgBouncer did not start:\n${log.join('\n')}`);
  address.port = port;
  return address.href;
}
