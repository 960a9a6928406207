import { SMALL_MESSAGE_BYTES } from './buffer-budget.ts';
import { limitExceeded, RpcCode, RpcError } from './errors.ts';
import { parseJson, withPlainKeys } from './json-parse.ts';
import { measure, scanChildren } from './json-scan.ts';
import { Json, type JsonRecord, quoted } from './json.ts';
import type { Reply } from './replies.ts';

export interface RequestMessage {
  kind: 'request';
  id: Json;
  method: string;
  params: Json;
}

export interface NotificationMessage {
  kind: 'notification';
  method: string;
  params: Json;
}

export interface ResponseMessage {
  kind: 'response';
  id: Json;
  reply: Reply;
}

/** A message that could not be read. If `isResponse` is set, it answers a request of ours and must not be answered. */
export interface InvalidMessage {
  kind: 'invalid';
  id: Json;
  isResponse: boolean;
  error: Error;
}

export type Message = RequestMessage | NotificationMessage | ResponseMessage | InvalidMessage;

/** A message that is ready to be sent: its text, whole or in consecutive parts. */
export type Encoded = string | readonly string[];

export const NO_ID = new Json('null');

/** A server's result above this many characters is checked for balance only, and relayed without being parsed. */
const MAX_PARSED_LENGTH = 256 * 1024;

/** A parsed value can take thirty times the memory of its text, so the size of a message alone does not bound it. */
const MAX_VALUES = 1_000_000;

/** The replies to a batch stay in memory until the last one arrives, because they are sent as one message. */
const MAX_BATCH_SIZE = 100;

export function encodeRequest(id: string | number, method: string, params: Json): string {
  return `{"jsonrpc":"2.0","id":${typeof id === 'number' ? id : quoted(id)},"method":${quoted(method)},"params":${params.text}}`;
}

export function encodeNotification(method: string, params: Json): string {
  return `{"jsonrpc":"2.0","method":${quoted(method)},"params":${params.text}}`;
}

function responseStart(id: Json, reply: Reply): string {
  return `{"jsonrpc":"2.0","id":${id.text},"${reply.result ? 'result' : 'error'}":`;
}

export function encodeResponse(id: Json, reply: Reply): string {
  return `${responseStart(id, reply)}${(reply.result ?? reply.error).text}}`;
}

/** The text of `encodeResponse` in parts, for a reply so large that joining them would be a costly copy. */
export function encodeResponseInParts(id: Json, reply: Reply): string[] {
  const parts: string[] = [];
  // Each part costs a write, so the short ones are joined.
  let short = responseStart(id, reply);
  for (const part of (reply.result ?? reply.error).parts()) {
    if (part.length <= SMALL_MESSAGE_BYTES) short += part;
    else {
      parts.push(short, part);
      short = '';
    }
  }
  return [...parts, `${short}}`];
}

export function partsOf(message: Encoded): readonly string[] {
  return typeof message === 'string' ? [message] : message;
}

/**
 * Decodes a client's message strictly. Policy checks the parsed value and the server receives the text, so the two must
 * mean the same to any parser. An array is a batch.
 */
export function decodeFromClient(source: string, maxDepth: number): Message | Message[] {
  const text = source.trim();
  try {
    const { depth, keys, values } = measure(text);
    if (depth > maxDepth) {
      return unreadable(text, text, limitExceeded('nesting', `The message is nested deeper than ${maxDepth} levels.`));
    }
    if (values > MAX_VALUES) return tooManyValues(text);
    const value = parseJson(text);
    if (countKeys(value) !== keys) {
      const reason = 'The message repeats a key within one object, which JSON parsers read differently.';
      return unreadable(text, text, new RpcError(RpcCode.invalidRequest, reason));
    }
    const json = new Json(withPlainKeys(onOneLine(text)), value);
    if (!Array.isArray(value)) return fromClient(json);
    const fits = value.length > 0 && value.length <= MAX_BATCH_SIZE;
    return fits ? json.items.map(fromClient) : invalid(NO_ID, `a batch holds from 1 to ${MAX_BATCH_SIZE} messages`);
  } catch {
    return unreadable(text, text, new RpcError(RpcCode.parse, 'The message is not valid JSON.'));
  }
}

/** Decodes a server's message leniently, repairing common mistakes. */
export function decodeFromServer(source: string): Message[] {
  const text = onOneLine(source.trim());
  try {
    const json = text.length <= MAX_PARSED_LENGTH ? new Json(text, parseJson(text)) : Json.outlined(text);
    const hasTooManyValues = (): boolean => text.length > MAX_VALUES && measure(text).values > MAX_VALUES;
    if (json.isArray && hasTooManyValues()) return [tooManyValues(text)];
    const messages = json.isArray ? json.items.map(fromServer) : [fromServer(json)];
    // Other kinds of message are parsed later by code that cannot report a syntax error, so validate them fully here.
    if (text.length <= MAX_PARSED_LENGTH || messages.every(isResult)) return messages;
    if (hasTooManyValues()) return [tooManyValues(text)];
    JSON.parse(text);
    return messages;
  } catch {
    return [unreadable(text, text, new RpcError(RpcCode.parse, 'The server sent a message that is not valid JSON.'))];
  }
}

/** Looks for the id at both ends of a truncated or broken message, so that its request can fail instead of hanging. */
export function unreadable(head: string, tail: string, error: Error): InvalidMessage {
  let id: string | undefined;
  try {
    if (head[0] === '{') scanChildren(head, (key, value) => (id ??= key === 'id' ? value : undefined));
  } catch {
    // The scan has already visited the members before the syntax error.
  }
  id ??= /"id"\s*:\s*([^\s,{}[\]]+)\s*(?:,\s*"jsonrpc"\s*:\s*"2\.0"\s*)?\}\s*$/.exec(tail.slice(-512))?.[1];
  const usable = id !== undefined && /^(?:-?(?:0|[1-9]\d*)|"[ !#-[\]-~]*")$/.test(id);
  const isResponse = /^\{\s*(?:"(?:id|jsonrpc)"\s*:[^,]*,\s*)*"(?:result|error)"/.test(head.slice(0, 512));
  return { kind: 'invalid', id: usable ? new Json(id as string) : NO_ID, isResponse, error };
}

function tooManyValues(text: string): InvalidMessage {
  const reason = `The message holds more than ${MAX_VALUES} values. Send bulk data as a string, or in parts.`;
  return unreadable(text, text, new RpcError(RpcCode.invalidRequest, reason));
}

/** Outside strings a line break is only spacing, and inside them valid JSON has none. */
function onOneLine(text: string): string {
  return text.includes('\n') || text.includes('\r') ? text.replace(/[\r\n]/g, ' ') : text;
}

function countKeys(value: unknown): number {
  if (typeof value !== 'object' || value === null) return 0;
  let keys = 0;
  if (Array.isArray(value)) for (const item of value) keys += countKeys(item);
  else for (const key in value) keys += 1 + countKeys((value as JsonRecord)[key]);
  return keys;
}

function invalid(id: Json, reason: string): InvalidMessage {
  const error = new RpcError(RpcCode.invalidRequest, `The message is not valid JSON-RPC: ${reason}.`);
  return { kind: 'invalid', id, isResponse: false, error };
}

function isResult(message: Message): boolean {
  return message.kind === 'response' && message.reply.result !== undefined;
}

function fromClient(json: Json): Message {
  const message = classify(json);
  return message.kind === 'notification' && json.get('id') ? invalid(NO_ID, "a request's id is not null") : message;
}

/** Hand-written servers repeat the method in an answer, or leave out a result that is empty. */
function fromServer(json: Json): Message {
  const hasOutcome = (json.get('result') ?? json.get('error')) !== undefined;
  if (json.get('method')) return classify(hasOutcome && !json.get('params') ? json.with({ method: undefined }) : json);
  return classify(!hasOutcome && json.get('jsonrpc') && json.get('id') ? json.with({ result: Json.EMPTY }) : json);
}

function classify(json: Json): Message {
  const id = json.get('id') ?? NO_ID;
  if (!id.isNull && !/^["\d-]/.test(id.text)) return invalid(NO_ID, 'an id is a string or a number');
  const method = json.string('method');
  if (method === undefined) {
    const reply = replyIn(json);
    return reply ? { kind: 'response', id, reply } : invalid(id, 'it has no method, result or error');
  }
  const given = json.get('params');
  if (given && !given.isObject && !given.isNull) return invalid(id, 'its params are not an object');
  const params = given?.isObject ? withoutBadMeta(given) : Json.EMPTY;
  return id.isNull ? { kind: 'notification', method, params } : { kind: 'request', id, method, params };
}

/** The official clients wait forever for a reply that fails their validation, so this repairs the reply's envelope. */
function replyIn(json: Json): Reply | undefined {
  const error = json.get('error');
  if (error && !error.isNull) {
    if (/^-?\d+$/.test(error.get('code')?.text ?? '') && error.string('message') !== undefined) return { error };
    const message = error.string('message') ?? (typeof error.value === 'string' ? error.value : 'Unknown error');
    return { error: Json.of({ code: RpcCode.internal, message, data: error }) };
  }
  const result = json.get('result');
  if (!result) return undefined;
  if (result.isObject) return { result: withoutBadMeta(result) };
  return { result: result.isNull ? Json.EMPTY : Json.of({ value: result }) };
}

function withoutBadMeta(object: Json): Json {
  return object.get('_meta')?.isObject === false ? object.with({ _meta: undefined }) : object;
}
