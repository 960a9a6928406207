import type { Upstream } from '../../../connectors/upstream.ts';
import type { Call, ClientSession } from '../../../protocol/call.ts';
import type { Json } from '../../../protocol/json.ts';
import { withNotice } from '../notice.ts';

/** A built-in or a modern remote server keeps nothing in its connection, so nothing is lost with it. */
function holdsState({ server, era }: Upstream): boolean {
  return server.target.kind === 'local' || (server.target.kind === 'remote' && era === 'legacy');
}

/** Tells a session's model, once, that a server was restarted, since the model may rely on what that server held. */
export class RestartNotices {
  /** For each session and server, the number of the connection that the model believes it is using. */
  readonly #known = new WeakMap<ClientSession, Map<string, number>>();

  /** Call it after each request, however it ended. Only the first use of a server is recorded here. */
  noteUse({ client }: Call, { server, connectionNumber }: Upstream): void {
    const { session } = client.channel;
    if (!session || connectionNumber === 0) return;
    const known = this.#known.get(session);
    if (!known) this.#known.set(session, new Map([[server.name, connectionNumber]]));
    else if (!known.has(server.name)) known.set(server.name, connectionNumber);
  }

  /** Only a tool's result has a place for the notice, so it waits for the next one of those. */
  addTo(result: Json, { method, client }: Call, upstream: Upstream): Json {
    const { server, connectionNumber } = upstream;
    const known = client.channel.session && this.#known.get(client.channel.session);
    if (!known || (known.get(server.name) ?? Infinity) >= connectionNumber) return result;
    const content = method === 'tools/call' ? result.get('content') : undefined;
    if (!content?.isArray || !holdsState(upstream)) return result;
    known.set(server.name, connectionNumber);
    const text =
      `Note from the gateway: server "${server.name}" was restarted since you last used it. ` +
      'Whatever it held in memory, such as open pages or a signed-in session, may be gone.';
    return withNotice(result, content, client, { type: 'server-restarted', server: server.name }, text);
  }
}
