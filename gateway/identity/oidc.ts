import type { OidcSettings } from '../../config/identities.ts';
import { expand } from '../../config/variables.ts';
import type { OutboundFetch } from '../../connectors/outbound-fetch.ts';
import type { StoredSecrets } from '../../connectors/vault/stored-secrets.ts';
import { AccessDenied } from '../../protocol/access-denied.ts';
import type { JsonRecord } from '../../protocol/json.ts';
import { digest } from '../../system/digest.ts';
import type { Environment } from '../../system/environment.ts';
import type { Log } from '../../system/log.ts';
import type { Secrets } from '../../system/secrets.ts';
import { identityIn, TooManyGroups } from './claims.ts';
import type { Grant } from './principal.ts';
import type { Provider, SignInChecks } from './provider.ts';

export interface OidcServices {
  env: Environment;
  log: Log;
  secrets: Secrets;
  storedSecrets: StoredSecrets;
  outbound: OutboundFetch;
  hasTeam: (team: string) => boolean;
  publicUrl: () => string | undefined;
}

export const METADATA_PATH = '/.well-known/oauth-protected-resource';
export const OIDC_CALLBACK_PATH = '/console/oidc/callback';

export interface OidcOptions {
  /** The path of the endpoint that offers all servers. */
  path: string;
  /** The user who runs the gateway. No provider may sign someone in under this name. */
  owner: string;
}

/** An editor names the resource as it was typed, perhaps with capitals in the host, a trailing slash or options such as `?expose`. */
function endpointOf(audience: string): string {
  return URL.parse(audience)?.href.replace(/\/?(?:\?(?:(?:expose|profile|names)=[\w.-]+&?)+)?$/, '') ?? '';
}

/** The gateway as an OAuth resource server, under one version of the `oidc` settings. */
export class Oidc {
  readonly digest: string;
  #provider: Promise<Provider> | undefined;

  constructor(
    readonly settings: OidcSettings,
    private readonly services: OidcServices,
    private readonly options: OidcOptions,
  ) {
    this.digest = digest(settings);
  }

  /** RFC 9728, for the endpoint at this path. */
  metadata(path: string): object {
    const scopes = this.#scopes;
    return {
      resource: this.#url(path),
      authorization_servers: [this.settings.issuer],
      bearer_methods_supported: ['header'],
      scopes_supported: scopes.length > 0 ? scopes : undefined,
      resource_name: 'MCP gateway',
    };
  }

  /** The parameters of a challenge, which lead an editor to the provider. */
  challenge(path: string): string[] {
    const scope = this.#scopes.join(' ');
    return [`resource_metadata="${this.#url(METADATA_PATH + path)}"`, ...(scope ? [`scope="${scope}"`] : [])];
  }

  async grant(token: string): Promise<Grant> {
    const claims = await (await this.#load()).verify(token);
    const audiences = [claims.aud ?? []].flat();
    if (audiences.length === 0) this.#checkClient(claims);
    const servers = audiences.length === 0 ? undefined : this.#checkAudience(audiences);
    if (claims.exp * 1000 <= Date.now()) throw new AccessDenied(401, 'This token has expired.');
    return { ...this.#grantOf(claims), expiresAt: claims.exp * 1000, servers };
  }

  async beginSignIn(): Promise<SignInChecks & { url: string }> {
    return (await this.#load()).beginSignIn(this.#url(OIDC_CALLBACK_PATH), this.#resource);
  }

  /** Some providers put a person's groups in the access token alone, and some in the ID token alone. */
  async finishSignIn(query: string, checks: SignInChecks): Promise<Grant> {
    const { services } = this;
    const { clientSecret } = this.settings;
    const secret =
      clientSecret &&
      expand(clientSecret, {
        env: services.env,
        workspace: undefined,
        secret: (name) => services.storedSecrets.read(name),
      });
    if (secret) services.secrets.addCredential(secret, 'oidc.clientSecret');
    const address = new URL(this.#url(OIDC_CALLBACK_PATH) + query);
    const { accessToken, claims } = await (await this.#load()).finishSignIn(address, checks, secret, this.#resource);
    const granted = await this.grant(accessToken).catch((error: unknown) => {
      if (error instanceof TooManyGroups) throw error;
      return this.#grantOf(claims);
    });
    return { ...granted, expiresAt: null };
  }

  /** If `audience` is configured, the provider does not know the gateway by its URL, so no resource is sent. */
  get #resource(): string | undefined {
    return this.settings.audience ? undefined : this.#url(this.options.path);
  }

  /** `offline_access` is left out: the editor needs a refresh token, but the resource does not require one. */
  get #scopes(): string[] {
    return this.settings.scopes.filter((name) => name !== 'offline_access');
  }

  #url(path: string): string {
    return `${this.services.publicUrl()}${path}`;
  }

  /** Returns the servers that the token is limited to, or undefined if it is for the whole gateway. */
  #checkAudience(given: string[]): string[] | undefined {
    const audiences = this.settings.audience ? given : given.map(endpointOf);
    const accepted = this.settings.audience ?? [this.#url(this.options.path), this.#url('')].map(endpointOf);
    const servers = audiences.some((audience) => accepted.includes(audience)) ? undefined : this.#serversIn(audiences);
    if (servers?.length === 0) throw new AccessDenied(401, `This token is for another audience than ${accepted[0]}.`);
    return servers;
  }

  /** A token without an audience, as Cognito issues, must have been issued to a client that the settings name. */
  #checkClient(claims: JsonRecord): void {
    const { audience = [], clientId } = this.settings;
    const client = claims.client_id ?? claims.cid ?? claims.azp ?? claims.appid;
    if (typeof client === 'string' && (client === clientId || audience.includes(client))) return;
    throw new AccessDenied(401, 'This token has no "aud" claim, and "oidc.audience" does not list its client.');
  }

  #serversIn(audiences: string[]): string[] {
    const start = this.#url('/servers/');
    const own = this.settings.audience ? [] : audiences.filter((audience) => audience.startsWith(start));
    return own.flatMap((audience) => /^([\w-]+)\/mcp$/.exec(audience.slice(start.length))?.[1] ?? []);
  }

  #grantOf(claims: JsonRecord): Grant & { source: 'oidc' } {
    const identity = identityIn(claims, this.settings, (team) => this.services.hasTeam(team));
    if (identity.user === this.options.owner)
      throw new AccessDenied(
        403,
        `"${identity.user}" is the name of the account that runs the gateway, and is reserved.`,
      );
    const issuedAt = typeof claims.iat === 'number' ? claims.iat * 1000 : Date.now();
    return { source: 'oidc', settings: this.digest, issuedAt, expiresAt: null, ...identity };
  }

  #load(): Promise<Provider> {
    const { outbound, log } = this.services;
    return (this.#provider ??= import('./provider.ts').then(
      ({ Provider }) => new Provider(this.settings, outbound.fetch, log),
    ));
  }
}
