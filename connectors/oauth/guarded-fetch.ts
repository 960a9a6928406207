import type { LookupAddress } from 'node:dns';
import { lookup } from 'node:dns/promises';
import type { LookupFunction } from 'node:net';
import type { Environment } from '../../system/environment.ts';
import { errorCode, errorText, UserError } from '../../system/error-text.ts';
import { USER_AGENT } from '../../system/product.ts';
import { createDispatcher, trustAdvice } from '../network.ts';
import { AddressGuard, isFurtherIn, leadsInward, type Zone, zoneOf } from './address-guard.ts';

const TIMEOUT = 30_000;
const LARGEST = 1024 * 1024;
const REDIRECTS = 5;

type Lookup = (host: string) => Promise<LookupAddress[]>;

/** A fetch for the OAuth traffic of one server. */
export interface Web {
  guard: AddressGuard;
  fetch: (url: string | URL, init?: RequestInit) => Promise<Response>;
}

/** The check is made again on the very addresses that are connected to. */
export function guardedLookup(zone: Zone, resolve: Lookup): LookupFunction {
  return (host, options, done) => {
    const checked = resolve(host).then((found) => {
      const inner = found.map(({ address }) => zoneOf(address)).find((other) => isFurtherIn(other, zone));
      if (inner) throw leadsInward(host, inner, zone);
      return found;
    });
    void checked.then(
      (found) => process.nextTick(done, null, options.all ? found : found[0]?.address, found[0]?.family),
      (error: unknown) => process.nextTick(done, error),
    );
  };
}

/** A name keeps its first answer. A server could otherwise pass for a local one when judged, and then answer from outside. */
export function pinned(resolve: Lookup): Lookup {
  const answers = new Map<string, Promise<LookupAddress[]>>();
  return (host) => {
    const answer = answers.get(host) ?? resolve(host);
    answers.set(host, answer);
    // A sign-in lasts minutes, and one failed look-up must not spoil it.
    answer.catch(() => answers.delete(host));
    return answer;
  };
}

/** Redirects are followed only within an origin, and never for a request that says "manual", as all that hold a secret do. */
function following(send: (request: Request) => Promise<Response>): Web['fetch'] {
  return async (address, init) => {
    let request = new Request(address, init);
    for (let redirects = 0; ; redirects++) {
      const response = await send(request);
      const isMoved = (request.method === 'GET' ? [301, 302, 303, 307, 308] : [307, 308]).includes(response.status);
      const next = URL.parse(response.headers.get('location') ?? '', request.url);
      const isFollowed = isMoved && request.redirect === 'follow' && redirects < REDIRECTS;
      if (!isFollowed || next?.origin !== new URL(request.url).origin) return response;
      request = new Request(next, init);
    }
  };
}

/** It reads a bounded body, and keeps no connection: OAuth requests are rare. */
export async function webFor(server: URL, env: Environment): Promise<Web> {
  const resolve = pinned((host) => lookup(host, { all: true }));
  const guard = await AddressGuard.for(server, async (host) => (await resolve(host)).map(({ address }) => address));
  const send = async (request: Request): Promise<Response> => {
    const url = new URL(request.url);
    await guard.check(url);
    const dispatcher = createDispatcher(env, guardedLookup(guard.zone, resolve));
    try {
      const { statusCode, headers, body } = await dispatcher.request({
        origin: url.origin,
        path: url.pathname + url.search,
        method: request.method,
        headers: { ...Object.fromEntries(request.headers), 'user-agent': USER_AGENT },
        body: request.body && (await request.text()),
        signal: AbortSignal.timeout(TIMEOUT),
      });
      const chunks: Buffer[] = [];
      // An event stream does not end, and only its status matters here.
      const isStream = String(headers['content-type']).startsWith('text/event-stream');
      body.on('error', () => {});
      for await (const chunk of isStream ? [] : (body as AsyncIterable<Buffer>)) {
        if (chunks.push(chunk) && Buffer.concat(chunks).length > LARGEST) throw new Error('its answer is over 1 MiB');
      }
      const fields = Object.entries(headers).map(([name, value]): [string, string] => [
        name,
        [value].flat().join(', '),
      ]);
      return new Response(chunks.length > 0 ? Buffer.concat(chunks) : null, { status: statusCode, headers: fields });
    } catch (error) {
      if (error instanceof UserError) throw error;
      throw new UserError(
        `${url.origin} cannot be reached: ${errorText(error) || errorCode(error)}.${trustAdvice(error)}`,
      );
    } finally {
      await dispatcher.destroy();
    }
  };
  return { guard, fetch: following(send) };
}
