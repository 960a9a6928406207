import { mkdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Duplex } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { CALLER_HEADER, encodeCaller } from '../../config/caller-header.ts';
import { connectToGateway } from '../../config/control-connection.ts';
import type { Caller } from '../../config/load.ts';
import { ensureHome, type Locations } from '../../config/locations.ts';
import type { ViewOptions } from '../../config/view-options.ts';
import { installed, PRODUCT } from '../../system/product.ts';
import { requestUpgrade } from './upgrade.ts';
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

const SWITCHING_PROTOCOLS = 101;
const RETRY_INTERVAL_MS = 10;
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
  const answer = await requestUpgrade(connection, LINK_PATH, {
    upgrade: LINK_PROTOCOL,
    [CALLER_HEADER]: encodeCaller(caller),
    [LINK_HEADER]: Buffer.from(JSON.stringify(handshake)).toString('base64url'),
  });
  const needsViewOptions = (options.profile ?? options.names ?? options.editorAsks) !== undefined;
  if (answer?.status === SWITCHING_PROTOCOLS && (!needsViewOptions || answer.headers.includes(VIEW_OPTIONS_HEADER))) {
    destination.earlier++;
    return connection;
  }
  connection.destroy();
  if (answer?.status === OTHER_CONFIG) throw new NoGateway('The gateway of this home serves another config.');
  if (answer?.status !== SWITCHING_PROTOCOLS) return undefined;
  throw new NoGateway("The gateway of this home is too old for this editor's options.");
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
      const { startBackground } = await import('./launch.ts');
      releases.push(startBackground(locations, () => (start.hasFailed = true)));
    }
    throw new NoGateway('The gateway of this home did not start, or does not answer.');
  } finally {
    for (const release of releases) release();
    if (start.isOurs) rmSync(marker, { force: true });
  }
}
