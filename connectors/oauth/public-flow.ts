import { randomState } from 'openid-client';
import { unionOfScopes } from './challenge.ts';
import { checkBrowserFlow, type FlowOptions, needsOf } from './flows.ts';
import { type Web, webFor } from './guarded-fetch.ts';
import { Issuer, IssuerRefusal } from './issuer.ts';
import { accountOf, type PendingFlow, type Registration, sharedClientKey, type SignIn } from './records.ts';
import { codeIn } from './redirect.ts';
import { knownClient, type Needs, register } from './registration.ts';

/** A sign-in through the gateway's public callback. Its two halves may run in different processes. */
export class PublicFlow {
  private constructor(
    private readonly options: FlowOptions,
    private readonly web: Web,
  ) {}

  static async open(options: FlowOptions): Promise<PublicFlow> {
    return new PublicFlow(options, await webFor(new URL(options.target.url), options.env));
  }

  /** Resolves with the issuer's page. An account has one flow at a time, which bounds what is stored. */
  async start(redirectUri: string, lifetime: number): Promise<string> {
    const { name, target, records } = this.options;
    const account = accountOf(target);
    const own = await needsOf(this.options, this.web, 'authorization_code');
    const needs = { ...own, settings: { ...own.settings, redirectUri }, isPublic: true };
    checkBrowserFlow(needs);
    const abandoned = await records.pendingFlow(account).catch(() => undefined);
    const client = await this.#client(needs, redirectUri, abandoned?.client, lifetime);
    const state = `${account}.${randomState()}`;
    const { url, verifier } = await new Issuer(needs.found, client, needs.settings, this.web).authorization(state);
    const flow = { state, server: name, found: needs.found, client, verifier, expiresAt: Date.now() + lifetime };
    await records.exclusively(account, () => records.setPendingFlow(account, flow));
    return url;
  }

  async finish({ found, client, verifier }: PendingFlow, query: URLSearchParams): Promise<SignIn> {
    const { target, records, secrets } = this.options;
    if (client.clientSecret) secrets.add(client.clientSecret);
    try {
      return await new Issuer(found, client, target.oauth ?? {}, this.web).exchange(codeIn(query, found), verifier);
    } catch (error) {
      // An error in the query is anyone's to write.
      const isUnknown = error instanceof IssuerRefusal && error.reason === 'invalid_client' && !query.has('error');
      if (isUnknown && client.origin === 'dynamic') await records.forgetClient(accountOf(target), client);
      throw error;
    }
  }

  /** One client serves every user: it is the gateway that the issuer knows. */
  #client(
    needs: Needs,
    redirectUri: string,
    abandoned: Registration | undefined,
    lifetime: number,
  ): Promise<Registration> {
    const { target, records, secrets } = this.options;
    // A configured client is bound to its issuer for the entry as a whole, so that no new user can take it elsewhere.
    const key = needs.settings.clientId
      ? accountOf({ ...target, member: undefined })
      : sharedClientKey(needs.found.metadata.issuer, redirectUri);
    return records.exclusively(key, async () => {
      const stored = await records.registration(key).catch(() => undefined);
      // An issuer that has forgotten a client shows an error page, so the only sign is a user who starts again.
      const isSuspect =
        stored?.clientId === abandoned?.clientId && (stored?.sharedSince ?? Infinity) + lifetime < Date.now();
      // It keeps the scopes of the issuer's other servers, which would otherwise take turns to replace it.
      const found = { ...needs.found, scope: unionOfScopes(stored?.scope, needs.found.scope) };
      const client = knownClient({ ...needs, stored: isSuspect ? undefined : stored }) ?? {
        ...(await register({ ...needs, found }, redirectUri, this.web)),
        sharedSince: Date.now(),
      };
      if (client.clientSecret) secrets.add(client.clientSecret);
      if (client !== stored && client.origin !== 'document') await records.setRegistration(key, client);
      return client;
    });
  }
}
