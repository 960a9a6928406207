import { once } from 'node:events';
import { chmodSync, rmSync } from 'node:fs';
import { createServer, type IncomingMessage, type RequestListener, type Server as HttpServer } from 'node:http';
import { createServer as createNetServer, type Server } from 'node:net';
import { join } from 'node:path';
import * as z from 'zod';
import { CALLER_HEADER } from '../../config/caller-header.ts';
import { newControlPipe, publishControlPipe, withdrawControlPipe } from '../../config/control-connection.ts';
import { teamName } from '../../config/identities.ts';
import type { Caller } from '../../config/load.ts';
import { controlSocketPath } from '../../config/socket-path.ts';
import { tryLock, type Unlock } from '../../store/file-lock.ts';
import { errorText } from '../../system/error-text.ts';
import { verifyClient } from '../../system/peer-proof.ts';
import type { AdminApiServices } from '../admin/api.ts';
import type { ServingProcess } from '../admin/operations/operation.ts';
import type { LinkServer } from '../link/link-server.ts';

const CLAIM_INTERVAL_MS = 1000;
const HANDOVER_DELAY_MS = 5000;
const MAX_HEADER_BYTES = 4 * 1024 * 1024;

const callerSchema = z.object({
  workspace: z.string().optional(),
  teams: z.array(teamName),
  env: z.record(z.string(), z.string()),
});

/**
 * The local socket through which commands and links reach the gateway. Only one process per home holds it. The others
 * retry until it is free.
 */
export class ControlSocket {
  #server: Server | undefined;
  #unlock: Unlock | undefined;
  #retry: NodeJS.Timeout | undefined;
  #requests = 0;
  #api: Promise<RequestListener> | undefined;

  constructor(
    private readonly services: AdminApiServices,
    private readonly host: ServingProcess,
    private readonly links: LinkServer,
    /** The local user, with this process's environment. */
    private readonly local: Caller,
  ) {}

  get isBusy(): boolean {
    return this.#requests > 0;
  }

  /** Resolves with whether this process now holds the socket. Pass `taken` if the caller already holds the lock. */
  async claim(taken?: Unlock): Promise<boolean> {
    const { locations, log } = this.services;
    if (this.#unlock) return true;
    clearTimeout(this.#retry);
    try {
      this.#unlock = taken ?? tryLock(join(locations.run, 'control.lock'));
      if (!this.#unlock) {
        this.#retry = setTimeout(() => void this.claim(), CLAIM_INTERVAL_MS).unref();
        return false;
      }
      await (process.platform === 'win32' ? this.#listenOnPipe() : this.#listenOnSocket());
      return true;
    } catch (error) {
      log.warn(`Cannot open the control socket, so \`gateway status\` will not see this process: ${errorText(error)}`);
      await this.close();
      return false;
    }
  }

  async #listenOnSocket(): Promise<void> {
    const path = controlSocketPath(this.services.locations);
    // We hold the lock, so a socket that is there was left by a process that died.
    rmSync(path, { force: true });
    this.#server = this.#createHttpServer();
    await once(this.#server.listen(path), 'listening');
    chmodSync(path, 0o600);
  }

  /** The HTTP server sees a connection only after the client has proved that it can read the home. */
  async #listenOnPipe(): Promise<void> {
    const pipe = newControlPipe();
    const http = this.#createHttpServer();
    this.#server = createNetServer({ allowHalfOpen: true }, (socket) => {
      socket.on('error', () => {});
      void verifyClient(socket, pipe.key).then((isOwner) =>
        isOwner ? http.emit('connection', socket) : socket.destroy(),
      );
    });
    await once(this.#server.listen(pipe.path), 'listening');
    publishControlPipe(this.services.locations, pipe);
  }

  #createHttpServer(): HttpServer {
    const server = createServer({ maxHeaderSize: MAX_HEADER_BYTES }, (request, response) => {
      this.#requests++;
      response.on('close', () => this.#requests--);
      this.#api ??= import('../admin/api.ts').then(({ controlApp }) =>
        controlApp(this.services, this.host, (from) => this.#operatorOf(from)),
      );
      this.#api.then((api) => api(request, response)).catch(() => response.destroy());
    });
    return server.on('upgrade', (request, socket) => {
      socket.on('error', () => {});
      try {
        this.links.upgrade(request, socket, this.#callerOf(request));
      } catch (error) {
        this.services.log.warn(`A link was refused: ${errorText(error)}`);
        socket.destroy();
      }
    });
  }

  /** Frees the socket for long enough that another process can take it. */
  handOver(): void {
    void this.close();
    this.#retry = setTimeout(() => void this.claim(), HANDOVER_DELAY_MS).unref();
  }

  /** Frees the socket at once, and resolves when the requests in flight have been answered. */
  close(): Promise<unknown> {
    clearTimeout(this.#retry);
    const closed = new Promise((resolve) => (this.#server ? this.#server.close(resolve) : resolve(undefined)));
    if (this.#unlock && process.platform === 'win32') withdrawControlPipe(this.services.locations);
    this.#unlock?.();
    this.#server = this.#unlock = undefined;
    return closed;
  }

  /** A command also gets the variables that the gateway was started with. An editor gets only its own. */
  #operatorOf(request: IncomingMessage): Caller {
    const caller = this.#callerOf(request);
    return { ...caller, env: { ...this.local.env, ...caller.env } };
  }

  #callerOf({ headers }: IncomingMessage): Caller {
    const header = headers[CALLER_HEADER];
    if (typeof header !== 'string') return this.local;
    const { workspace, teams, env } = callerSchema.parse(JSON.parse(Buffer.from(header, 'base64url').toString()));
    return { user: this.local.user, workspace, teams, env };
  }
}
