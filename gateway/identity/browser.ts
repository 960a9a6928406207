import { hash } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import express, { type CookieOptions, type Request, type Response, type Router } from 'express';
import * as z from 'zod';
import { errorText } from '../../system/error-text.ts';
import type { Gateway } from '../gateway.ts';
import { isSameSecret } from './bearer.ts';
import { SESSION_LASTS } from './browser-sessions.ts';
import type { Doorkeeper } from './doorkeeper.ts';
import { CALLBACK_PATH } from './oidc.ts';
import { Denied, type Grant, type Principal, Unknown } from './principal.ts';

const proof = z.union([z.object({ link: z.string() }), z.object({ token: z.string() })], 'Send a "link" or a "token".');
const departed = z.object({ state: z.string(), nonce: z.string(), verifier: z.string(), next: z.string() });

/** A page of another origin can make a browser send the cookie, but cannot read it, and so cannot work this out. */
function csrfOf(secret: string): string {
  return hash('sha256', `csrf ${secret}`, 'base64url');
}

/** It has a line break, so no Authorization header can be taken for it. */
function keyOf(secret: string): string {
  return `session\n${secret}`;
}

function localPath(given: unknown): string {
  return typeof given === 'string' && /^\/(?!\/)[!-[\]-~]{0,1000}$/.test(given) ? given : '/console';
}

/** Signs browsers in, by a link, a token or the identity provider, and knows them by their cookie afterwards. */
export class Browser {
  constructor(
    private readonly gateway: Gateway,
    private readonly door: Doorkeeper,
  ) {}

  /** Absent if nobody is signed in. Rejects with `Denied` if a request that changes things lacks the CSRF token. */
  async principal(request: IncomingMessage): Promise<Principal | undefined> {
    const secret = this.#cookie(request, 'session');
    const grant = secret && (await this.gateway.browserSessions.find(secret));
    if (!grant) return undefined;
    const given = String(request.headers['x-csrf-token']);
    if (request.method !== 'GET' && !isSameSecret(given, csrfOf(secret)))
      throw new Denied(403, 'This request lacks the CSRF token of its session. Reload the page.');
    try {
      return this.door.admit(keyOf(secret), grant);
    } catch (error) {
      if (error instanceof Denied && error.status === 401) return undefined;
      throw error;
    }
  }

  get routes(): Router {
    const router = express.Router();
    router
      .route('/console/session')
      .get(async (request, response) => {
        const principal = await this.principal(request);
        if (principal) response.json(describe(principal, this.#cookie(request, 'session') as string));
        else response.status(401).json({ error: 'Sign in.', oidc: this.door.oidc?.settings.clientId !== undefined });
      })
      // Only a page of this origin can send JSON here, so no other can sign a browser in as someone else.
      .post(express.json({ limit: '32kb' }), async (request, response) => {
        const grant = await this.#redeem(request, proof.parse(request.body));
        response.json(await this.#begin(request, response, grant));
      })
      .delete(async (request, response) => {
        if (await this.principal(request)) await this.#end(request);
        response.clearCookie(this.#name('session'), this.#attributes).json(null);
      });
    router.get('/console/oidc', (request, response) =>
      this.#byProvider(response, () => this.#depart(request, response)),
    );
    router.get(CALLBACK_PATH, (request, response) => this.#byProvider(response, () => this.#arrive(request, response)));
    return router;
  }

  async #redeem(request: Request, given: z.output<typeof proof>): Promise<Grant> {
    if ('link' in given) {
      const grant = await this.gateway.browserSessions.take('link', given.link);
      if (grant) return grant;
      throw this.door.failed(request, new Unknown('This link was used or has expired. Run `gateway console` again.'));
    }
    const { grant } = await this.door.identify(request, `Bearer ${given.token.trim()}`);
    if (grant && !(grant.source === 'oidc' && grant.servers)) return grant;
    throw new Denied(403, 'This token can only call tools. Run `gateway console`, or use a token of your own.');
  }

  async #begin(request: Request, response: Response, grant: Grant): Promise<object> {
    const secret = await this.gateway.browserSessions.create('session', grant, SESSION_LASTS);
    const principal = this.door.admit(keyOf(secret), grant);
    await this.#end(request);
    response.cookie(this.#name('session'), secret, { ...this.#attributes, maxAge: SESSION_LASTS });
    this.gateway.log.info({ user: grant.user, by: grant.source }, 'Signed in to the console.');
    return describe(principal, secret);
  }

  async #end(request: Request): Promise<void> {
    const secret = this.#cookie(request, 'session');
    if (secret === undefined) return;
    await this.gateway.browserSessions.take('session', secret);
    this.door.dismiss(keyOf(secret));
  }

  /** The page gets a code and never a text, since anyone can write a link to it. */
  async #byProvider(response: Response, step: () => Promise<string>): Promise<void> {
    const next = await step().catch((error: unknown) => {
      this.gateway.log.warn(`A sign-in to the console failed: ${errorText(error)}`);
      const status = error instanceof Denied ? error.status : undefined;
      return `/console?error=${status === 403 ? 'refused' : status === 503 ? 'unavailable' : 'failed'}`;
    });
    response.redirect(303, next);
  }

  async #depart(request: Request, response: Response): Promise<string> {
    const { oidc } = this.door;
    if (!oidc?.settings.clientId) throw new Denied(503, '"oidc.clientId" is not set.');
    const { url, ...departure } = await oidc.departure();
    const kept = Buffer.from(JSON.stringify({ ...departure, next: localPath(request.query.next) }));
    const maxAge = this.gateway.limits.signInTimeout;
    response.cookie(this.#name('departure'), kept.toString('base64url'), { ...this.#attributes, maxAge });
    return url;
  }

  async #arrive(request: Request, response: Response): Promise<string> {
    const { oidc } = this.door;
    const kept = this.#cookie(request, 'departure');
    if (!oidc || !kept) throw new Error('It did not begin in this browser, or took too long.');
    response.clearCookie(this.#name('departure'), this.#attributes);
    const { next, ...departure } = departed.parse(JSON.parse(Buffer.from(kept, 'base64url').toString()));
    await this.#begin(request, response, await oidc.arrival(request.originalUrl.replace(/^[^?]*/, ''), departure));
    return localPath(next);
  }

  /** Lax, since a browser must bring it back from an issuer. Nothing that a link can reach changes anything. */
  get #attributes(): CookieOptions {
    return { httpOnly: true, sameSite: 'lax', path: '/', secure: this.gateway.publicUrl?.startsWith('https:') };
  }

  /** Cookies ignore ports, so two homes on one machine need different names. */
  #name(purpose: 'session' | 'departure'): string {
    const { store } = this.gateway;
    const home = store.engine === 'sqlite' ? `_${hash('sha256', store.name).slice(0, 8)}` : '';
    return `${this.#attributes.secure ? '__Host-' : ''}gateway_${purpose}${home}`;
  }

  #cookie({ headers }: IncomingMessage, purpose: 'session' | 'departure'): string | undefined {
    return new RegExp(`(?:^|; *)${this.#name(purpose)}=([\\w-]+)`).exec(headers.cookie ?? '')?.[1];
  }
}

function describe({ caller: { user, teams }, isOperator }: Principal, secret: string): object {
  return { user, teams, operator: isOperator, csrf: csrfOf(secret) };
}
