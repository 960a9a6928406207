import { once } from 'node:events';
import { createServer, type Server, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { errorCode, errorText, UserError } from '../../system/error-text.ts';

export class PortInUse extends UserError {}

/** Takes the query of a redirect. Resolves with what to tell the person, or with nothing if it is not the one awaited. */
export type OnRedirect = (query: URLSearchParams) => Promise<{ ok: boolean; text: string } | undefined>;

/** The page is plain text, so nothing that an issuer wrote can become markup. */
function answer(response: ServerResponse, status: number, text: string): void {
  const headers = {
    'content-type': 'text/plain; charset=utf-8',
    'x-content-type-options': 'nosniff',
    'cache-control': 'no-store',
    connection: 'close',
  };
  response.writeHead(status, headers).end(`${text}\n`);
}

/** The loopback address to which a browser comes back. */
export class Callback {
  onRedirect: OnRedirect | undefined;
  readonly #servers: Server[] = [];

  private constructor(public redirectUri: string) {}

  /** With no URI, it takes a free port. */
  static async listen(redirectUri: string | undefined): Promise<Callback> {
    const callback = new Callback(redirectUri ?? 'http://127.0.0.1:0/callback');
    const { hostname, port } = new URL(callback.redirectUri);
    try {
      const taken = await callback.#bind(
        hostname === 'localhost' ? '127.0.0.1' : hostname.replace(/^\[|\]$/g, ''),
        Number(port || 80),
      );
      callback.redirectUri = redirectUri ?? `http://127.0.0.1:${taken}/callback`;
      // A browser may take "localhost" for either address, so nobody else may have the other. It need not exist.
      if (hostname === 'localhost')
        await callback
          .#bind('::1', taken)
          .catch((error: Error) => (errorCode(error) === 'EADDRINUSE' ? Promise.reject(error) : 0));
      return callback;
    } catch (error) {
      callback.close();
      const cause = `Cannot listen at the redirect URI ${callback.redirectUri}`;
      if (errorCode(error) !== 'EADDRINUSE') throw new UserError(`${cause}: ${errorText(error)}.`);
      throw new PortInUse(
        `${cause}: its port is in use. Free it, or register another and set "oauth": { "redirectUri": … }.`,
      );
    }
  }

  /** The answer that is being sent still goes out. */
  close(): void {
    for (const server of this.#servers) server.close().unref();
  }

  async #bind(host: string, port: number): Promise<number> {
    const server = createServer((request, response) => {
      const url = URL.parse(request.url ?? '', this.redirectUri);
      if (request.method !== 'GET' || url?.pathname !== new URL(this.redirectUri).pathname)
        return answer(response, 404, 'Nothing is here.');
      void Promise.resolve(this.onRedirect?.(url.searchParams)).then((outcome) =>
        answer(
          response,
          outcome?.ok ? 200 : 400,
          outcome?.text ?? 'This link is not valid, or was already used. Run `gateway authorize` again.',
        ),
      );
    });
    await once(server.listen({ host, port }), 'listening');
    this.#servers.push(server);
    return (server.address() as AddressInfo).port;
  }
}
