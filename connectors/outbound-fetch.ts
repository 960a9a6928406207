import type { Dispatcher } from 'undici';
import type { Environment } from '../system/environment.ts';

/** A `fetch` for libraries that take one, which honours the proxy and CA settings. It loads nothing until it is used. */
export class OutboundFetch {
  #dispatcher: Dispatcher | undefined;

  constructor(private readonly env: Environment) {}

  readonly fetch = (async (url: string, init?: object): Promise<unknown> => {
    const [{ fetch }, { createDispatcher }] = await Promise.all([import('undici'), import('./network.ts')]);
    return fetch(url, { ...init, dispatcher: (this.#dispatcher ??= createDispatcher(this.env)) });
  }) as typeof globalThis.fetch;

  async close(): Promise<void> {
    await this.#dispatcher?.destroy();
  }
}
