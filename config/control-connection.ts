import { once } from 'node:events';
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { connect, type Socket } from 'node:net';
import { join } from 'node:path';
import { errorCode, errorText, UserError } from '../system/error-text.ts';
import type { Locations } from './locations.ts';
import { controlSocketPath } from './socket-path.ts';

/**
 * On Windows a gateway listens on a named pipe. Any account can list the names of pipes, and take one that is free. So
 * each gateway picks a new name and key, and writes them in its home. Both ends prove that they know the key before
 * anything else is sent. Other systems need none of this, because the socket is a file in a private folder.
 */
export interface ControlPipe {
  path: string;
  key: string;
}

const pipeFile = ({ run }: Locations): string => join(run, 'control.pipe');

export function newControlPipe(): ControlPipe {
  const { randomBytes } = process.getBuiltinModule('node:crypto');
  return {
    path: `\\\\.\\pipe\\colony-gateway-${randomBytes(16).toString('hex')}`,
    key: randomBytes(32).toString('hex'),
  };
}

/** Only the holder of the control lock may call this, once it listens on the pipe. */
export function publishControlPipe(locations: Locations, { path, key }: ControlPipe): void {
  writeFileSync(pipeFile(locations), `${path}\n${key}\n`, { mode: 0o600 });
}

export function withdrawControlPipe(locations: Locations): void {
  try {
    rmSync(pipeFile(locations), { force: true });
  } catch {
    // The file does no harm if it stays, as it does after a crash.
  }
}

/** A file that is only partly written counts as missing. */
function publishedPipe(locations: Locations): ControlPipe | undefined {
  try {
    const [, path, key] = /^(.+)\n([\da-f]{64})\n$/.exec(readFileSync(pipeFile(locations), 'utf8')) ?? [];
    return path && key ? { path, key } : undefined;
  } catch (error) {
    if (errorCode(error) === 'ENOENT') return undefined;
    throw new UserError(`Cannot read ${pipeFile(locations)}: ${errorText(error)}.`);
  }
}

async function open(path: string): Promise<Socket> {
  const socket = connect(path).on('error', () => {});
  await once(socket, 'connect');
  return socket;
}

async function connectToPipe(locations: Locations): Promise<Socket | undefined> {
  const { verifyServer } = await import('../system/peer-proof.ts');
  const pipe = publishedPipe(locations);
  // A pipe that refuses us, or does not know the key, belongs to someone who took the name after a gateway died.
  const socket = pipe && (await open(pipe.path).catch(() => undefined));
  if (socket && (await verifyServer(socket, pipe.key))) return socket;
  socket?.destroy();
  return undefined;
}

/** Opens a connection on which HTTP can be spoken to the gateway of a home. Resolves with undefined if none is running. */
export async function connectToGateway(locations: Locations): Promise<Socket | undefined> {
  if (process.platform === 'win32') return connectToPipe(locations);
  const path = controlSocketPath(locations);
  return open(path).catch((error: unknown) => {
    if (errorCode(error) === 'ENOENT' || errorCode(error) === 'ECONNREFUSED') return undefined;
    throw new UserError(`Cannot open ${path}: ${errorText(error)}.`);
  });
}
