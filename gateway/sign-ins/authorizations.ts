import { randomUUID } from 'node:crypto';
import type { Server } from '../../config/resolve.ts';
import type { SignInAttempt } from '../../connectors/oauth/flows.ts';
import { mayUseOAuth } from '../../connectors/oauth/oauth-credentials.ts';
import { accountOf } from '../../connectors/oauth/records.ts';
import type { RemoteServer, SignIns } from '../../connectors/oauth/sign-ins.ts';
import type { Pool, ServerBinding } from '../../connectors/pool.ts';
import { Cancellation } from '../../protocol/cancellation.ts';
import type { Signals } from '../../store/signals.ts';
import { UserError } from '../../system/error-text.ts';
import { formatDuration } from '../../system/waiting.ts';
import type { CallerContexts } from '../catalog/caller-contexts.ts';
import type { Catalogs } from '../catalog/catalogs.ts';
import { type ClientConduit, ReplicaGone, type ReplicaRpc } from '../replicas/replica-rpc.ts';
import type { VaultWatch } from './vault-watch.ts';

export interface Authorization {
  id: string;
  /** Null when no person is needed. */
  url: string | null;
  userCode: string | null;
  expiresAt: string;
  /** Set if the link leads to the gateway, and works only in a browser that is signed in there as the requester. */
  isOwn?: true;
}

export interface AuthorizationsOptions {
  signIns: SignIns;
  pool: Pool;
  catalogs: Catalogs;
  vaultWatch: VaultWatch;
  callerContexts: CallerContexts;
  /** Reaches the other replicas, where there can be any. */
  signals: Signals | undefined;
  replicaRpc: ReplicaRpc;
  timeout: () => number;
}

interface PendingSignIn {
  account: string;
  controller: AbortController;
  attempt: SignInAttempt | undefined;
  done: Promise<void>;
}

export function remoteOf({ server: { name, target } }: ServerBinding): RemoteServer {
  if (target.kind !== 'remote')
    throw new UserError(`Server "${name}" is not remote, so it has no sign-in. Give it credentials in its "env".`);
  return { name, target };
}

const CHANGED = 'sign-in changed';

/** Selects the servers that use this account, under any name and for any caller. */
function usesAccount(account: string): (server: Server) => boolean {
  return ({ target }) => target.kind === 'remote' && mayUseOAuth(target) && accountOf(target) === account;
}

/**
 * A follow-up to a sign-in: pasting `address`, cancelling, or else waiting for the result. With `keep`, the sign-in goes
 * on when the waiter leaves.
 */
interface SignInStep {
  id: string;
  address?: string;
  cancel?: boolean;
  keep?: boolean;
}

function signInEnded(): UserError {
  return new UserError('This sign-in is over. Start another.');
}

/**
 * Tracks sign-ins that wait for a person, from creating the link until the server's tools are offered. An id names the
 * replica that began the sign-in, and other replicas forward its steps there.
 */
export class Authorizations {
  readonly #open = new Map<string, PendingSignIn>();

  constructor(private readonly options: AuthorizationsOptions) {
    options.signals?.on(CHANGED, (account) => void this.#applyRemoteChange(account).catch(() => {}));
    options.replicaRpc.serve('sign-in', (step: SignInStep, { cancellation }) => this.#runStep(step, cancellation), {
      isEndless: true,
    });
  }

  /** A new link for a server cancels the previous one, which may hold the port that the new one needs. */
  async begin(binding: ServerBinding, way: 'browser' | 'device'): Promise<Authorization> {
    const server = remoteOf(binding);
    if (!mayUseOAuth(server.target))
      throw new UserError(
        `Server "${server.name}" has credentials of its own. To sign in instead, set "auth": "oauth".`,
      );
    const account = accountOf(server.target);
    await this.#end('A newer link has replaced this one.', (open) => open.account === account);

    const { signals } = this.options;
    const id = signals ? `${randomUUID()}.${signals.id}` : randomUUID();
    const [controller, timeout] = [new AbortController(), this.options.timeout()];
    const attempt = await this.options.signIns.begin(server, way, controller.signal);
    const done = Promise.resolve(attempt?.done).then(() => this.signedIn(binding));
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

  paste(id: string, address: string): Promise<undefined> {
    return this.#runStep({ id, address }, new Cancellation());
  }

  /**
   * Resolves when the sign-in is stored and the server's lists have been read. If the waiting command leaves, the link
   * stops working, unless `keep` is set.
   */
  wait(id: string, cancellation: Cancellation, keep = false): Promise<undefined> {
    return this.#runStep({ id, keep }, cancellation);
  }

  cancel(id: string): Promise<undefined> {
    return this.#runStep({ id, cancel: true }, new Cancellation());
  }

  /** The server's connections are closed first, while there is still a token with which to end their sessions. */
  async logout(binding: ServerBinding): ReturnType<SignIns['logout']> {
    const server = remoteOf(binding);
    const account = accountOf(server.target);
    await this.#end('The sign-in was cancelled.', (open) => open.account === account);
    await this.options.pool.restart(usesAccount(account));
    const outcome = await this.options.signIns.logout(server);
    this.#announce(account);
    await this.#reconnect(account);
    return outcome;
  }

  /**
   * The person may now use another account at the server, so its connections are replaced once their calls have ended.
   */
  async signedIn(binding: ServerBinding): Promise<void> {
    const account = accountOf(remoteOf(binding).target);
    this.#announce(account);
    await this.#reconnect(account);
    await this.options.catalogs.probe(binding);
  }

  close(): Promise<unknown> {
    return this.#end('The gateway is stopping.', () => true);
  }

  async #runStep(step: SignInStep, cancellation: Cancellation): Promise<undefined> {
    const open = this.#open.get(step.id);
    if (!open) return this.#forward(step, { cancellation, notify: () => {} });
    const cancel = (): Promise<unknown> => this.#end('The sign-in was cancelled.', (other) => other === open);
    if (step.cancel) await cancel();
    else if (step.address === undefined) {
      if (!step.keep) cancellation.onCancel(() => void cancel());
      await open.done;
    } else open.attempt?.paste?.(step.address);
    return undefined;
  }

  async #forward(step: SignInStep, conduit: ClientConduit): Promise<undefined> {
    const { signals, replicaRpc } = this.options;
    const holder = /\.([\da-f]{12})$/.exec(step.id)?.[1];
    if (!signals || !holder || holder === signals.id) throw signInEnded();
    return replicaRpc.request<undefined>(holder, 'sign-in', step, conduit).catch((error: unknown) => {
      throw error instanceof ReplicaGone || conduit.cancellation.reason ? signInEnded() : error;
    });
  }

  #end(reason: string, isSelected: (open: PendingSignIn) => boolean): Promise<unknown> {
    const ending = [...this.#open.values()].filter(isSelected);
    for (const { controller } of ending) controller.abort(new UserError(reason));
    return Promise.allSettled(ending.map(async ({ attempt }) => attempt?.done));
  }

  /** A replica that misses this signal still finds the new token when it next polls the vault. */
  #announce(account: string): void {
    this.options.signals?.send(CHANGED, account).catch(() => {});
  }

  async #reconnect(account: string): Promise<void> {
    this.options.pool.reconnect(usesAccount(account));
    await this.options.vaultWatch.check();
  }

  /** Applies a sign-in or a logout that happened on another replica. */
  async #applyRemoteChange(account: string): Promise<void> {
    const { callerContexts, signIns, catalogs } = this.options;
    await this.#reconnect(account);
    const bindings = callerContexts.all
      .flatMap((callerContext) => (callerContext.isServing ? callerContext.view().bindings : []))
      .filter((binding) => usesAccount(account)(binding.server) && signIns.has(remoteOf(binding).target));
    await Promise.all(bindings.map((binding) => catalogs.probe(binding)));
  }
}
