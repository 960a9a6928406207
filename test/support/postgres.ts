import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { createInterface } from 'node:readline';
import { promisify } from 'node:util';
import { afterAll } from 'vitest';
import { isLinuxCi } from './ci.js';

const run = promisify(execFile);
const DEBIAN = '/usr/lib/postgresql';
const SUFFIX = process.platform === 'win32' ? '.exe' : '';

const versions = existsSync(DEBIAN) ? readdirSync(DEBIAN).toSorted((one, other) => Number(other) - Number(one)) : [];
const binaries = [
  ...versions.map((version) => join(DEBIAN, version, 'bin')),
  ...(process.env.PATH ?? '').split(delimiter),
].find((folder) => ['initdb', 'postgres', 'createdb'].every((name) => existsSync(join(folder, name + SUFFIX))));

/** True in CI on Linux regardless, so that a missing Postgres fails there. */
export const hasPostgres = Boolean(binaries || isLinuxCi);

/** Postgres and PgBouncer refuse to run as root. */
export async function unprivileged() {
  if (process.getuid?.() !== 0) return undefined;
  const id = async (flag, user) => Number((await run('id', [flag, user])).stdout);
  const ids = async (user) => ({ uid: await id('-u', user), gid: await id('-g', user) });
  return ids('postgres').catch(() => ids('nobody'));
}

export async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

const cleanups = [];

async function start() {
  if (!binaries) throw new Error(`Postgres is not on PATH or under ${DEBIAN}. Install its server package.`);
  const folder = mkdtempSync(join(tmpdir(), 'gw-postgres-'));
  cleanups.push(() => rmSync(folder, { recursive: true, force: true }));
  const user = await unprivileged();
  if (user) chownSync(folder, user.uid, user.gid);
  const options = { ...user, cwd: tmpdir(), env: { ...process.env, LC_ALL: 'C' } };
  const cluster = ['-D', folder, '-U', 'postgres', '--auth=trust', '--encoding=UTF8', '--locale=C', '--no-sync'];
  await run(join(binaries, 'initdb'), cluster, options);

  let stop;
  const launch = async (port) => {
    const settings = ['listen_addresses=127.0.0.1', `port=${port}`, 'unix_socket_directories=', 'fsync=off'];
    const child = spawn(join(binaries, 'postgres'), ['-D', folder, ...settings.flatMap((setting) => ['-c', setting])], {
      ...options,
      stdio: ['ignore', 'ignore', 'pipe'],
    });
    const closed = once(child, 'close');
    cleanups.push((stop = () => child.kill('SIGINT') && closed));
    const log = [];
    const ready = new Promise((resolve) =>
      createInterface({ input: child.stderr }).on('line', (line) => {
        log.push(line);
        if (line.includes('ready to accept connections')) resolve(true);
      }),
    );
    if (!(await Promise.race([ready, closed.then(() => false)])))
      throw new Error(`Postgres did not start:\n${log.join('\n')}`);
    return { port, stop: () => stop(), start: () => launch(port) };
  };
  // Another process may take the port between our release of it and Postgres's bind.
  const attempt = async () => launch(await freePort());
  return attempt().catch(attempt).catch(attempt);
}

let started;
let count = 0;

/** The URL of a new, empty database. The first call starts a server, which stops when the test file ends. */
export async function database() {
  const name = `test_${++count}`;
  const { port } = await (started ??= start());
  await run(join(binaries, 'createdb'), ['-h', '127.0.0.1', '-p', String(port), '-U', 'postgres', name]);
  return `postgres://postgres@127.0.0.1:${port}/${name}`;
}

/** A database as plain statements, without comments or the commands that only psql knows. */
export async function dump(url) {
  const { stdout } = await run(join(binaries, 'pg_dump'), ['--inserts', '--no-owner', url]);
  return stdout.replace(/^(?:--.*|\\(?:un)?restrict .*|)\n/gm, '');
}

/** Runs the work while this file's server is stopped. */
export async function whileStopped(work) {
  const server = await started;
  await server.stop();
  try {
    return await work();
  } finally {
    await server.start();
  }
}

/**
 * A proxy to a database that records what is sent. Until `restore`, it can be cut, or go silent like a broken network.
 */
export async function wire(url) {
  const address = new URL(url);
  const port = Number(address.port);
  const sockets = new Set();
  const link = { url: '', sent: '', silence: () => (isSilent = true), cut, restore };
  let [isSilent, isCut] = [false, false];
  function cut() {
    restore();
    isCut = true;
  }
  function restore() {
    isSilent = isCut = false;
    for (const socket of sockets) socket.destroy();
  }
  const relay = (from, to) => {
    sockets.add(from.setNoDelay());
    from.on('data', (data) => isSilent || to.write(data)).on('error', () => {});
    from.on('close', () => isSilent || (sockets.delete(from) && to.end()));
  };
  const server = createServer((client) => {
    if (isCut) return void client.destroy();
    const upstream = connect(port, '127.0.0.1');
    client.on('data', (data) => (link.sent += data.toString('latin1')));
    relay(client, upstream);
    relay(upstream, client);
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  cleanups.push(() => restore() || server.close());
  address.port = server.address().port;
  link.url = address.href;
  return link;
}

afterAll(async () => {
  await started?.catch(() => {});
  for (const cleanup of cleanups.splice(0).toReversed()) await cleanup();
});
