import { randomUUID } from 'node:crypto';
import type { Attempt } from '../connectors/oauth/flows.ts';
import { mayUseOAuth } from '../connectors/oauth/oauth-credentials.ts';
import { accountOf } from '../connectors/oauth/records.ts';
import type { RemoteServer, SignIns } from '../connectors/oauth/sign-ins.ts';
import type { Placement, Pool } from '../connectors/pool.ts';
import { UserError } from '../system/error-text.ts';
import { formatDuration } from '../system/waiting.ts';
import type { Catalogs } from './catalog/catalogs.ts';
import type { VaultWatch } from './vault-watch.ts';

export interface Authorization {
  id: string;
  /** Null when no person is needed. */
  url: string | null;
  userCode: string | null;
  expiresAt: string;
}

export interface AuthorizationsOptions {
  signIns: SignIns;
  pool: Pool;
  catalogs: Catalogs;
  vaultWatch: VaultWatch;
  timeout: () => number;
}

interface Open {
  account: string;
  controller: AbortController;
  attempt: Attempt | undefined;
  done: Promise<void>;
}

function remoteOf({ server: { name, target } }: Placement): RemoteServer {
  if (target.kind !== 'remote')
    throw new UserError(`Server "${name}" is not remote, so it has no sign-in. Give it credentials in its "env".`);
  return { name, target };
}

/** The sign-ins that are waiting for a person, from the link to the server's tools being offered. */
export class Authorizations {
  readonly #open = new Map<string, Open>();

  constructor(private readonly options: AuthorizationsOptions) {}

  /** A new link for a server ends the one before, which may hold the port that this one needs. */
  async begin(placement: Placement, way: 'browser' | 'device'): Promise<Authorization> {
    const server = remoteOf(placement);
    if (!mayUseOAuth(server.target))
      throw new UserError(
        `Server "${server.name}" has credentials of its own. To sign in instead, set "auth": "oauth".`,
      );
    const account = accountOf(server.target);
    await this.#end('A newer link has replaced this one.', (open) => open.account === account);

    const [id, controller, timeout] = [randomUUID(), new AbortController(), this.options.timeout()];
    const attempt = await this.options.signIns.begin(server, way, controller.signal);
    const done = Promise.resolve(attempt?.done).then(() => this.#offerTools(placement));
    done.catch(() => {});
    this.#open.set(id, { account, controller, attempt, done });
    setTimeout(() => {
      controller.abort(
        new UserError(
          `The link was not used within ${formatDuration(timeout)}. Run \`gateway authorize ${server.name}\` again.`,
        ),
      );
      setTimeout(() => this.#open.delete(id), 60_000).unref();
    }, timeout).unref();
    return {
      id,
      url: attempt?.url ?? null,
      userCode: attempt?.userCode ?? null,
      expiresAt: new Date(Date.now() + timeout).toISOString(),
    };
  }

  paste(id: string, address: string): void {
    this.#find(id).attempt?.paste?.(address);
  }

  /** Resolves when the sign-in is stored and the server's lists have been read. */
  wait(id: string): Promise<void> {
    return this.#find(id).done;
  }

  cancel(id: string): Promise<unknown> {
    return this.#end('The sign-in was cancelled.', (open) => open === this.#open.get(id));
  }

  /** Its connections end first, while there is still a token with which to close their sessions. */
  async logout(placement: Placement): ReturnType<SignIns['logout']> {
    const server = remoteOf(placement);
    await this.#end('The sign-in was cancelled.', (open) => open.account === accountOf(server.target));
    await this.options.pool.restart(server.name);
    const outcome = await this.options.signIns.logout(server);
    await this.options.vaultWatch.check();
    return outcome;
  }

  close(): Promise<unknown> {
    return this.#end('The gateway is stopping.', () => true);
  }

  #find(id: string): Open {
    const open = this.#open.get(id);
    if (!open) throw new UserError('This sign-in is over. Start another.');
    return open;
  }

  #end(reason: string, which: (open: Open) => boolean): Promise<unknown> {
    const ending = [...this.#open.values()].filter(which);
    for (const { controller } of ending) controller.abort(new UserError(reason));
    return Promise.allSettled(ending.map(async ({ attempt }) => attempt?.done));
  }

  /** The person may now be someone else to the server, so its sessions start afresh, once their calls have ended. */
  async #offerTools(placement: Placement): Promise<void> {
    const { pool, catalogs, vaultWatch } = this.options;
    pool.reconnect(placement.server.name);
    await vaultWatch.check();
    await catalogs.probe(placement);
  }
}
