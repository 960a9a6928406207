import { GatewayError } from '../protocol/errors.ts';

export type CredentialHeaders = Readonly<Record<string, string>>;

/** What a remote server is shown with each request. `challenge` is its WWW-Authenticate header. */
export interface Credentials {
  headers(): CredentialHeaders | Promise<CredentialHeaders>;
  /** The server answered 401 to these. Resolves with whether there are now others to try. */
  renew(used: CredentialHeaders, challenge: string | undefined): Promise<boolean>;
  /** What to tell the caller of a 401 that stands. */
  refused(challenge: string | undefined): Promise<GatewayError>;
  /** What to tell the caller if the challenge says that the credentials are good, but not good enough. */
  forbidden?(challenge: string | undefined): Promise<GatewayError | undefined>;
  /** The server took these. */
  accepted?(used: CredentialHeaders): void;
}

export function unauthorized(server: string, advice: string): GatewayError {
  return new GatewayError('AUTH_REQUIRED', `Server "${server}" answered 401 Unauthorized. ${advice}`);
}

export function fixedCredentials(server: string, headers: CredentialHeaders): Credentials {
  const advice = `Check its "headers". To sign in instead, set "auth": "oauth" and run \`gateway authorize ${server}\`.`;
  return { headers: () => headers, renew: async () => false, refused: async () => unauthorized(server, advice) };
}
