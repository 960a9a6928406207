import { GatewayError } from '../protocol/errors.ts';
import { CannotAuthenticate, Unreachable } from './connector.ts';

export type CredentialHeaders = Readonly<Record<string, string>>;

/**
 * Supplies the headers that authenticate each request to a remote server. `challenge` is the server's WWW-Authenticate
 * header.
 */
export interface Credentials {
  headers(): CredentialHeaders | Promise<CredentialHeaders>;
  /** Called when the server answered 401 to `used`. Resolves with whether there are new credentials to try. */
  renew(used: CredentialHeaders, challenge: string | undefined): Promise<boolean>;
  /** The error for the caller when renewal did not cure a 401. */
  refused(challenge: string | undefined): Promise<GatewayError>;
  /** The error for the caller if the challenge says that the credentials are valid but lack a scope. */
  forbidden?(challenge: string | undefined): Promise<GatewayError | undefined>;
  /** Called when the server accepted `used`. */
  accepted?(used: CredentialHeaders): void;
}

/** The server refuses a token that has just been issued, so another renewal would not help. */
export class TokenRefused extends Unreachable {}

export function isAboutCredentials(error: GatewayError): boolean {
  return error.code === 'AUTH_REQUIRED' || error instanceof TokenRefused || error instanceof CannotAuthenticate;
}

export function unauthorized(server: string, advice: string): GatewayError {
  return new GatewayError('AUTH_REQUIRED', `Server "${server}" answered 401 Unauthorized. ${advice}`);
}

export function fixedCredentials(server: string, headers: CredentialHeaders, ownAdvice?: string): Credentials {
  const advice =
    ownAdvice ??
    `Check its "headers". To sign in instead, set "auth": "oauth" and run \`gateway authorize ${server}\`.`;
  return { headers: () => headers, renew: async () => false, refused: async () => unauthorized(server, advice) };
}
