import { lookup } from 'node:dns/promises';
import type { LookupFunction } from 'node:net';
import type { Environment } from '../../system/environment.ts';
import { errorText, UserError } from '../../system/error-text.ts';
import { PRODUCT } from '../../system/product.ts';
import { createDispatcher } from '../network.ts';
import { AddressGuard, isFurtherIn, leadsInward, type Zone, zoneOf } from './address-guard.ts';

const TIMEOUT = 30_000;
const LARGEST = 1024 * 1024;

/** A fetch for the OAuth traffic of one server. */
export interface Web {
  guard: AddressGuard;
  fetch: (url: string | URL, init?: RequestInit) => Promise<Response>;
}

/** The request was not answered. Nothing is known to be wrong with what it carried. */
export class NotAnswered extends UserError {}

/** The check is made again on the very addresses that are connected to, since a name can change its answer. */
export function guardedLookup(zone: Zone, resolve = (host: string) => lookup(host, { all: true })): LookupFunction {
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

/** It follows no redirect, reads a bounded body, and keeps no connection: OAuth requests are rare. */
export async function webFor(server: URL, env: Environment): Promise<Web> {
  const guard = await AddressGuard.for(server, async (host) =>
    (await lookup(host, { all: true })).map(({ address }) => address),
  );
  const fetch: Web['fetch'] = async (address, init) => {
    const request = new Request(address, init);
    const url = new URL(request.url);
    await guard.check(url);
    const dispatcher = createDispatcher(env, guardedLookup(guard.zone));
    try {
      const { statusCode, headers, body } = await dispatcher.request({
        origin: url.origin,
        path: url.pathname + url.search,
        method: request.method,
        headers: { ...Object.fromEntries(request.headers), 'user-agent': `${PRODUCT.name}/${PRODUCT.version}` },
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
      throw error instanceof UserError
        ? error
        : new NotAnswered(`${url.origin} cannot be reached: ${errorText(error)}.`);
    } finally {
      await dispatcher.destroy();
    }
  };
  return { guard, fetch };
}
