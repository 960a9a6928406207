import { once } from 'node:events';
import * as z from 'zod';
import type { HeadersCommand } from '../config/remote-target.ts';
import type { GatewayError } from '../protocol/errors.ts';
import { HEADER_NAME } from '../protocol/headers.ts';
import type { ChildProcesses } from '../system/children.ts';
import { childEnvironment } from '../system/environment.ts';
import { errorText } from '../system/error-text.ts';
import type { Secrets } from '../system/secrets.ts';
import { formatDuration, waitAtMost } from '../system/waiting.ts';
import { CannotAuthenticate } from './connector.ts';
import { type CredentialHeaders, type Credentials, unauthorized } from './credentials.ts';

const TIMEOUT_MS = 30_000;
const MAX_OUTPUT_LENGTH = 64 * 1024;

const headersSchema = z.record(
  z.string().regex(HEADER_NAME),
  z
    .string()
    .trim()
    .regex(/^[\t -~]*$/),
);

export interface CommandCredentialsOptions {
  name: string;
  command: HeadersCommand;
  fixed: CredentialHeaders;
  children: ChildProcesses;
  secrets: Secrets;
  /** The member whose own keys the command is given, and who can therefore influence what it prints. */
  member: string | undefined;
}

/** Headers that a command prints. The command runs once per connection, and again when the server refuses them. */
export class CommandCredentials implements Credentials {
  #current: Promise<CredentialHeaders> | undefined;

  constructor(private readonly options: CommandCredentialsOptions) {}

  headers(): Promise<CredentialHeaders> {
    return (this.#current ??= this.#run().catch((error: unknown) => {
      this.#current = undefined;
      throw new CannotAuthenticate(this.options.name, `has no headers: its "headersCommand" ${errorText(error)}`);
    }));
  }

  async renew(used: CredentialHeaders): Promise<boolean> {
    const current = this.headers();
    // When many requests are refused together, only the first one runs the command again.
    if ((await current) === used && this.#current === current) this.#current = undefined;
    return true;
  }

  async refused(): Promise<GatewayError> {
    return unauthorized(this.options.name, 'It does not take what its "headersCommand" prints.');
  }

  /** Errors quote neither stdout nor stderr, because both may hold a token that the redactor does not know yet. */
  async #run(): Promise<CredentialHeaders> {
    const { name, command, fixed, children, secrets, member } = this.options;
    const child = children.start({ ...command, env: childEnvironment(command.inherited, command.env) });
    let output = '';
    child.stdin?.on('error', () => {}).end();
    child.stderr?.resume();
    child.stdout
      ?.setEncoding('utf8')
      .on('data', (text: string) => (output = (output + text).slice(0, MAX_OUTPUT_LENGTH)));
    try {
      const ended = await waitAtMost(TIMEOUT_MS, once(child, 'close')).catch((error: unknown) => {
        throw new Error(`cannot start: ${errorText(error)}.`);
      });
      if (!ended) throw new Error(`did not finish within ${formatDuration(TIMEOUT_MS)}.`);
      if (child.exitCode !== 0)
        throw new Error(`ended with ${child.signalCode ?? `code ${child.exitCode}`}. Run it in a terminal to see why.`);
    } finally {
      await children.end(child);
    }
    const printed = parseHeaders(output);
    const user = command.env.GATEWAY_USER ?? '';
    secrets.track(
      JSON.stringify(['headers', name, user, member]),
      Object.values(printed)
        .map((value) => value.replace(/^\w+ +/, ''))
        .filter((value) => value !== user),
      member,
    );
    return { ...fixed, ...printed };
  }
}

function parseHeaders(output: string): CredentialHeaders {
  try {
    const headers = headersSchema.parse(JSON.parse(output.trim()));
    return Object.fromEntries(Object.entries(headers).map(([name, value]) => [name.toLowerCase(), value]));
  } catch {
    throw new Error('must print one JSON object of headers, such as {"Authorization": "Bearer …"}.');
  }
}
