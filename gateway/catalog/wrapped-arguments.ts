import { RpcCode, RpcError } from '../../protocol/errors.ts';
import { Json } from '../../protocol/json.ts';
import { decodeFromClient, encodeRequest } from '../../protocol/messages.ts';

function isJsonObject(text: string): boolean {
  try {
    JSON.parse(text);
    return text.startsWith('{');
  } catch {
    return false;
  }
}

/**
 * The input of `call_tool`, with its `arguments` as an object. Some models send them as a string of JSON. That text gets
 * the same checks as a whole request, so that it cannot mean one thing to policy and another to the server.
 */
export function withParsedArguments(input: Json, maxDepth: number): Json {
  const text = input.string('arguments')?.trim();
  if (text === undefined) return input;
  if (text === '') return input.with({ arguments: Json.EMPTY });
  if (!isJsonObject(text))
    throw new RpcError(RpcCode.invalidParams, '"arguments" must be an object, or a string that holds one as JSON.');
  const message = decodeFromClient(encodeRequest(1, 'tools/call', Json.of({ arguments: new Json(text) })), maxDepth);
  if (Array.isArray(message) || message.kind !== 'request') throw (message as { error: Error }).error;
  return input.with({ arguments: message.params.get('arguments') });
}
