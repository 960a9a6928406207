import type { IncomingMessage } from 'node:http';
import express, { type Request, type Router } from 'express';
import * as z from 'zod';
import { AccessDenied } from '../../protocol/access-denied.ts';
import type { Store } from '../../store/store.ts';
import { errorText } from '../../system/error-text.ts';
import type { Log } from '../../system/log.ts';
import type { Authenticator } from './authenticator.ts';
import type { BrowserSessions } from './browser-sessions.ts';
import type { Oidc } from './oidc.ts';
import { type Grant, type Principal, readOnlyRefusal, UnknownCredential } from './principal.ts';

export interface BrowserSignInServices {
  browserSessions: BrowserSessions;
  store: Store;
  log: Log;
  publicUrl: () => string | undefined;
}

/**
 * The page keeps its session key in its own origin's storage, and sends it in this header. A cookie would not do:
 * browsers send a host's cookies to every port, and so to every other local server.
 */
const SESSION_HEADER = 'x-console-session';

const proof = z.union(
  [
    z.object({ link: z.string() }),
    z.object({ token: z.string() }),
    z.object({
      /** The query with which the identity provider sent the browser back. */
      query: z.string().regex(/^(?:\?|$)/),
      departure: z.object({ state: z.string(), nonce: z.string(), verifier: z.string() }),
    }),
  ],
  'Send a "link" or a "token".',
);

/** The provider's own error text is only logged, because anyone can craft a callback link that contains any text. */
const PROVIDER_ERRORS = new Map([
  [403, 'Your identity provider knows you, but this gateway does not let you in. Ask an operator.'],
  [503, 'The identity provider cannot be reached. Try again, or use a token.'],
]);

/** The key has a line break, so no Authorization header can equal it. */
function keyOf(secret: string): string {
  return `session\n${secret}`;
}

/** Signs browsers in by a link, a token or the identity provider, and then recognises them by their session key. */
export class BrowserSignIn {
  constructor(
    private readonly services: BrowserSignInServices,
    private readonly authenticator: Authenticator,
  ) {}

  /** Absent if nobody is signed in. */
  async principal(request: IncomingMessage): Promise<Principal | undefined> {
    const secret = this.#secretIn(request);
    const grant = secret && (await this.services.browserSessions.find(secret, this.#audience));
    if (!grant) return undefined;
    try {
      return this.authenticator.admit(keyOf(secret), grant);
    } catch (error) {
      if (error instanceof AccessDenied && error.status === 401) return undefined;
      throw error;
    }
  }

  get routes(): Router {
    const router = express.Router();
    router
      .route('/console/session')
      .get(async (request, response) => {
        const principal = await this.principal(request);
        if (principal) response.json(describe(principal));
        else
          response
            .status(401)
            .json({ error: 'Sign in.', oidc: this.authenticator.oidc?.settings.clientId !== undefined });
      })
      .post(express.json({ limit: '32kb' }), async (request, response) => {
        const grant = await this.#redeem(request, proof.parse(request.body));
        response.json(await this.#begin(request, grant));
      })
      .delete(async (request, response) => {
        await this.#end(request);
        response.json(null);
      });
    // The page keeps these checks until the provider sends the browser back, so only that browser can finish the
    // sign-in.
    router.post('/console/oidc', async (_request, response) => {
      const { url, ...departure } = await this.#withProvider((oidc) => oidc.beginSignIn());
      response.json({ url, departure });
    });
    return router;
  }

  async #redeem(request: Request, given: z.output<typeof proof>): Promise<Grant> {
    if ('departure' in given)
      return this.#withProvider((oidc) => oidc.finishSignIn(given.query, given.departure)).catch((error: unknown) => {
        this.authenticator.signInRecord.failure(request, errorText(error));
        throw error;
      });
    if ('link' in given) {
      const grant = await this.services.browserSessions.takeLink(given.link);
      if (grant) return grant;
      throw this.authenticator.failed(
        request,
        new UnknownCredential('This link was used or has expired. Run `gateway console` again.'),
      );
    }
    const { grant, isReadOnly } = await this.authenticator.identify(request, `Bearer ${given.token.trim()}`);
    if (isReadOnly) throw readOnlyRefusal();
    if (grant && !(grant.source === 'oidc' && grant.servers)) return grant;
    throw new AccessDenied(403, 'This token can only call tools. Run `gateway console`, or use a token of your own.');
  }

  /** This response is the only one that ever contains the session key. */
  async #begin(request: Request, grant: Grant): Promise<object> {
    const key = await this.services.browserSessions.begin(grant, this.#audience);
    let principal: Principal;
    try {
      principal = this.authenticator.admit(keyOf(key), grant);
    } catch (error) {
      this.authenticator.signInRecord.failure(request, errorText(error), grant);
      throw error;
    }
    this.authenticator.signInRecord.consoleSignIn(request, grant);
    await this.#end(request);
    this.services.log.info({ user: grant.user, by: grant.source }, 'Signed in to the console.');
    return { ...describe(principal), key };
  }

  async #end(request: Request): Promise<void> {
    const secret = this.#secretIn(request);
    if (secret === undefined) return;
    await this.services.browserSessions.end(secret, this.#audience);
    this.authenticator.signOut(keyOf(secret));
  }

  async #withProvider<T>(step: (oidc: Oidc) => Promise<T>): Promise<T> {
    const { oidc } = this.authenticator;
    try {
      if (!oidc?.settings.clientId) throw new AccessDenied(503, '"oidc.clientId" is not set.');
      return await step(oidc);
    } catch (error) {
      this.services.log.warn(`A sign-in to the console failed: ${errorText(error)}`);
      const text = error instanceof AccessDenied && PROVIDER_ERRORS.get(error.status);
      throw text
        ? new AccessDenied(error.status, text)
        : new AccessDenied(401, 'Signing in did not finish. Try again.');
    }
  }

  /**
   * The origin at which a session is valid. A local gateway may restart on another port, and a server that takes the
   * old port can read what the page stored there. Replicas share one audience, whatever address each was started with.
   */
  get #audience(): string {
    return this.services.store.engine === 'sqlite' ? (this.services.publicUrl() ?? '') : 'replicas';
  }

  #secretIn({ headers }: IncomingMessage): string | undefined {
    return headers[SESSION_HEADER]?.toString() || undefined;
  }
}

function describe({ caller: { user, teams }, isOperator }: Principal): object {
  return { user, teams, operator: isOperator };
}
