import { mkdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { request } from 'node:http';
import { join } from 'node:path';
import type { Duplex } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { CALLER_HEADER, encodeCaller } from '../../config/caller-header.ts';
import { connectToGateway } from '../../config/control-connection.ts';
import type { Caller } from '../../config/load.ts';
import { ensureHome, type Locations } from '../../config/locations.ts';
import type { ViewOptions } from '../../config/view-options.ts';
import { installed, PRODUCT } from '../../system/product.ts';
import { startBackground } from './launch.ts';
import {
  LINK_HEADER,
  LINK_PATH,
  LINK_PROTOCOL,
  type LinkHandshake,
  OTHER_CONFIG,
  VIEW_OPTIONS_HEADER,
} from './wire-protocol.ts';

export interface Destination extends Pick<LinkHandshake, 'earlier' | 'server'> {
  options: ViewOptions;
  locations: Locations;
  caller: Caller;
}

/** The home's gateway cannot serve this link, so the link must run a gateway in its own process. */
export class NoGateway extends Error {}

const RETRY_INTERVAL_MS = 10;
const UPGRADE_TIMEOUT_MS = 4000;
const DIAL_TIMEOUT_MS = 8000;

/** How long to wait for a gateway that another link is starting, before that start counts as failed. */
const START_TIMEOUT_MS = 3000;

/** Makes one attempt. Resolves with undefined if no gateway accepts links at the moment. */
export async function tryDial(destination: Destination): Promise<Duplex | undefined> {
  const { locations, caller, earlier, server, options } = destination;
  const connection = await connectToGateway(locations).catch(() => undefined);
  if (!connection) return undefined;
  const handshake: LinkHandshake = {
    version: (installed() ?? PRODUCT).version,
    config: locations.servers,
    earlier,
    server,
    ...options,
  };
  const headers = {
    connection: 'upgrade',
    upgrade: LINK_PROTOCOL,
    [CALLER_HEADER]: encodeCaller(caller),
    [LINK_HEADER]: Buffer.from(JSON.stringify(handshake)).toString('base64url'),
  };
  return new Promise((resolve, reject) => {
    const upgrade = request({ createConnection: () => connection, path: LINK_PATH, headers }).setTimeout(
      UPGRADE_TIMEOUT_MS,
    );
    upgrade.on('upgrade', (response, socket, head) => {
      if (
        (options.profile ?? options.names ?? options.editorAsks) !== undefined &&
        !response.headers[VIEW_OPTIONS_HEADER]
      ) {
        socket.destroy();
        return reject(new NoGateway("The gateway of this home is too old for this editor's options."));
      }
      socket.setTimeout(0).unshift(head);
      destination.earlier++;
      resolve(socket);
    });
    upgrade.on('response', (response) => {
      response.destroy();
      if (response.statusCode === OTHER_CONFIG)
        reject(new NoGateway('The gateway of this home serves another config.'));
      else resolve(undefined);
    });
    upgrade
      .on('timeout', () => upgrade.destroy())
      .on('error', () => resolve(undefined))
      .end();
  });
}

/**
 * Keeps ten links from starting ten processes. It need not be exact, because the gateways then compete for a real lock.
 */
function claimStart(marker: string): boolean {
  const age = Date.now() - (statSync(marker, { throwIfNoEntry: false })?.mtimeMs ?? Date.now());
  try {
    writeFileSync(marker, '', { flag: Math.abs(age) > START_TIMEOUT_MS ? 'w' : 'wx' });
    return true;
  } catch {
    return false;
  }
}

/** Connects to the gateway of the home, starting it if there is none. */
export async function dial(destination: Destination): Promise<Duplex> {
  const { locations } = destination;
  const marker = join(locations.run, 'starting');
  const start = { isOurs: false, hasFailed: false };
  const releases: (() => void)[] = [];
  try {
    for (
      const deadline = Date.now() + DIAL_TIMEOUT_MS;
      Date.now() < deadline && !start.hasFailed;
      await sleep(RETRY_INTERVAL_MS)
    ) {
      const socket = await tryDial(destination);
      if (socket) return socket;
      ensureHome(locations);
      mkdirSync(locations.run, { recursive: true, mode: 0o700 });
      if (!claimStart(marker)) continue;
      start.isOurs = true;
      releases.push(startBackground(locations, () => (start.hasFailed = true)));
    }
    throw new NoGateway('The gateway of this home did not start, or does not answer.');
  } finally {
    for (const release of releases) release();
    if (start.isOurs) rmSync(marker, { force: true });
  }
}
