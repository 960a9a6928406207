import { existsSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Caller } from '../../config/load.ts';
import { stopPretenuring } from '../../system/engine.ts';
import { UserError } from '../../system/error-text.ts';
import { BUILD, installed } from '../../system/product.ts';
import { everySeconds } from '../../system/ticker.ts';
import { deferred, waitAtMost } from '../../system/waiting.ts';
import type { ServingMode, ServingProcess } from '../admin/operations/operation.ts';
import { LinkServer, type LinkServerHost } from '../link/link-server.ts';
import { ControlSocket } from './control-socket.ts';
import type { Gateway } from './gateway.ts';
import type { WebServer } from './web-server.ts';

const FLUSH_TIMEOUT_MS = 1000;
const CHECK_INTERVAL_MS = 500;

/** A console in a hidden tab sends no requests, and should still work when the person comes back. */
const CONSOLE_IDLE_TIMEOUT_MS = 15 * 60_000;

/**
 * Decides when a serving process stops (on a request, on a signal or when it has no clients), and runs the shutdown.
 */
export class Lifetime implements ServingProcess, LinkServerHost {
  url: string | undefined;
  readonly control: ControlSocket;
  readonly links: LinkServer;
  readonly #stopping = deferred();
  readonly #stopped = deferred();
  #consoleOpening: Promise<void> | undefined;
  #console: WebServer | undefined;
  #restart = false;
  /** Whether a person or a signal asked for the stop, rather than the process stopping by itself. */
  #wasStopRequested = false;
  #idleSince: number | undefined = Date.now();

  constructor(
    private readonly gateway: Gateway,
    readonly mode: ServingMode,
    private readonly caller: Caller,
  ) {
    gateway.consoleUrl = async () => {
      if (gateway.publicUrl === undefined && mode !== 'serve') await (this.#consoleOpening ??= this.#openConsole());
      return gateway.publicUrl && `${gateway.publicUrl}/console`;
    };
    this.links = new LinkServer(gateway.parts.endpoints, this);
    this.control = new ControlSocket(gateway.parts.admin, this, this.links, caller);
    let signals = 0;
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) {
      // A second signal does not wait for the calls in flight.
      process.on(signal, () => {
        this.#wasStopRequested = true;
        if (++signals === 1) this.#stopping.resolve();
        else void gateway.drain(0);
      });
    }
    // One failed request must not crash the process and end every other client's calls.
    process.on('unhandledRejection', (error) => gateway.log.error({ err: error }, 'Unhandled rejection.'));
    stopPretenuring();
    gateway.startServing();
    if (mode === 'background') this.#stopWhenIdleOrUpgraded();
  }

  get stopping(): Promise<void> {
    return this.#stopping.promise;
  }

  /** Handles `gateway stop`. It refuses if stopping would lose audit rows, and throws if rows are lost anyway. */
  async stop(): Promise<void> {
    const { writer } = this.gateway.parts.admin.audit;
    if (writer.isBlocked && !(await writer.save())) {
      throw new UserError(
        `The gateway was not stopped, since it would lose audit rows (${writer.rowsInMemory}). ${writer.problem} ` +
          `Mend that and try again, or end process ${process.pid}, which then prints the rows on its stderr.`,
      );
    }
    this.#wasStopRequested = true;
    this.#stopping.resolve();
    await this.#stopped.promise;
    if (writer.rowsInMemory > 0)
      throw new UserError(
        `The gateway stopped with unsaved audit rows (${writer.rowsInMemory}). ${writer.problem ?? ''}`,
      );
  }

  /**
   * Hands the control socket to another gateway. A background gateway stops, a standalone one continues without the
   * socket, and `serve` refuses.
   */
  async handOver(): Promise<boolean> {
    if (this.mode === 'background') this.#stopping.resolve();
    if (this.mode === 'standalone') this.control.handOver();
    return this.mode !== 'serve';
  }

  expectConsole(): void {
    if (this.#console) this.#console.webUsedAt = Date.now();
  }

  handsOverTo(isNewer: boolean): boolean {
    const yields = this.mode === 'standalone' || (this.mode === 'background' && isNewer);
    if (yields) void this.handOver();
    return yields;
  }

  onLinkCount(links: number): void {
    this.#idleSince = links === 0 ? Date.now() : undefined;
  }

  /** Shuts down. The socket is released first, so that links can move to another gateway while calls finish here. */
  async end(closeEndpoint: () => Promise<unknown>, timeout?: number): Promise<void> {
    const closed = this.control.close();
    await this.links.dismiss(this.#restart);
    await this.gateway.drain(timeout);
    await Promise.all([this.links.close(), closeEndpoint(), this.#console?.close()]);
    if (this.mode === 'background') await this.#waitForAuditRows();
    await this.gateway.close();
    this.#stopped.resolve();
    await waitAtMost(FLUSH_TIMEOUT_MS, closed);
  }

  /**
   * Nobody would see a background gateway's error, so it stays until its audit rows are saved or its home is deleted.
   */
  async #waitForAuditRows(): Promise<void> {
    const { audit, locations } = this.gateway.parts.admin;
    while (!this.#wasStopRequested && existsSync(locations.home) && !(await audit.writer.save()))
      await sleep(CHECK_INTERVAL_MS);
  }

  /**
   * A gateway that editors started has no HTTP listener until someone needs its console. That listener serves no MCP.
   */
  async #openConsole(): Promise<void> {
    const { WebServer } = await import('./web-server.ts');
    const options = { host: '127.0.0.1', port: 0, path: '/mcp', allowedHosts: [], owner: this.caller };
    const endpoint = new WebServer(this.gateway.parts, this, options);
    try {
      this.gateway.publicUrl = new URL(await endpoint.listen()).origin;
      this.#console = endpoint;
    } catch (error) {
      this.#consoleOpening = undefined;
      throw error;
    }
  }

  get #isIdle(): boolean {
    return (
      this.#idleSince !== undefined &&
      Date.now() - this.#idleSince > this.gateway.limits.linger &&
      Date.now() - (this.#console?.webUsedAt ?? 0) > CONSOLE_IDLE_TIMEOUT_MS &&
      !this.control.isBusy
    );
  }

  /** A refusal links to this process's console, and the person may open that link long after the editor has gone. */
  async #mayHaveOpenLink(): Promise<boolean> {
    if (!this.#console) return false;
    return this.gateway.parts.admin.inbox.hasPending().catch(() => false);
  }

  /**
   * Stops when no client is left, or when the program was upgraded. An upgrade removes files that are loaded on demand,
   * so the new program is started as soon as two checks in a row see the same new build.
   */
  #stopWhenIdleOrUpgraded(): void {
    let lastSeen = BUILD;
    let timer: NodeJS.Timeout | undefined;
    const check = async (): Promise<void> => {
      const build = installed()?.build ?? '';
      // While editors use the current build, a slow check is enough.
      const mayStopSoon = build !== BUILD || this.#idleSince !== undefined;
      timer = mayStopSoon ? setTimeout(() => void check(), CHECK_INTERVAL_MS) : undefined;
      this.#restart = build !== '' && build !== BUILD && build === lastSeen;
      lastSeen = build;
      if (!this.#restart && (!this.#isIdle || (await this.#mayHaveOpenLink()) || !this.#isIdle)) return;
      this.gateway.log.info(
        this.#restart ? 'The program was replaced, so this process makes way.' : 'No client is left.',
      );
      this.#stopping.resolve();
    };
    const stopChecking = everySeconds(2, () => timer ?? void check());
    void this.stopping.then(() => {
      stopChecking();
      clearTimeout(timer);
    });
  }
}
