import type { Limits } from '../../config/servers-schema.ts';
import type { Call, RequestOrigin } from '../../protocol/call.ts';
import type { Cancellation } from '../../protocol/cancellation.ts';
import { Meta, MODERN_VERSION } from '../../protocol/eras.ts';
import { Json } from '../../protocol/json.ts';
import { decodeFromClient, encodeRequest } from '../../protocol/messages.ts';
import { UserError } from '../../system/error-text.ts';
import { PRODUCT } from '../../system/product.ts';
import type { Dispatcher } from '../calls/dispatcher.ts';
import type { EndpointView } from '../catalog/endpoint-view.ts';
import { modernClient } from '../endpoints/modern.ts';

export interface OwnCallServices {
  dispatcher: Dispatcher;
  limits: () => Limits;
}

/** Makes the request that a client would have sent, so that it goes through the same checks. Results are JSON text. */
export async function callTool(
  {
    services,
    cancellation,
    origin,
  }: { services: OwnCallServices; cancellation: Cancellation; origin?: RequestOrigin | undefined },
  view: EndpointView,
  name: string,
  args: string,
  clientName = 'gateway call',
): Promise<{ result?: string; error?: string }> {
  try {
    JSON.parse(args);
  } catch {
    throw new UserError('The arguments are not valid JSON.');
  }
  const _meta = {
    [Meta.version]: MODERN_VERSION,
    [Meta.clientInfo]: { name: clientName, version: PRODUCT.version },
    [Meta.capabilities]: {},
  };
  const params = Json.of({ name, arguments: new Json(args.trim()), _meta });
  const message = decodeFromClient(encodeRequest(1, 'tools/call', params), services.limits().nesting);
  if (Array.isArray(message) || message.kind !== 'request')
    throw new UserError((message as { error: Error }).error.message);
  const key = JSON.stringify([view.caller.user, 'cli']);
  const client = modernClient(message, { key, isAggregate: view.only === undefined, isCommand: true });
  const call: Call = { method: message.method, params: message.params, client, cancellation, notify: () => {}, origin };
  const { result, error } = await services.dispatcher.handle(view, call);
  return { result: result?.with({ resultType: undefined }).text, error: error?.text };
}
