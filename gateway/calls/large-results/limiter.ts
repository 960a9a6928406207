import type { ServerBinding } from '../../../connectors/pool.ts';
import type { Call } from '../../../protocol/call.ts';
import { Json } from '../../../protocol/json.ts';
import type { Reply } from '../../../protocol/replies.ts';
import { errorText } from '../../../system/error-text.ts';
import type { Log } from '../../../system/log.ts';
import type { EndpointView } from '../../catalog/endpoint-view.ts';
import type { Target } from '../../catalog/targets.ts';
import { isNotice, withNotice } from '../notice.ts';
import { outlineOf } from './outline.ts';
import { shortenStructured } from './shorten-structured.ts';
import type { StoredResults } from './table.ts';
import { resultText, startWithin } from './text.ts';

export const RESULT_KEY = 'gateway/result';

/** Where a result came from. A task's result has no target. */
export interface ResultSource {
  view: EndpointView;
  call: Call;
  binding: ServerBinding;
  target: Target | undefined;
}

/** The part of the limit that the outline may take. */
const OUTLINE_SHARE = 0.15;
/** Room for what is added later: the offset in the notice, and the fields of the client's era. */
const RESERVED_BYTES = 64;

function sizeOf({ text }: Json): number {
  return Buffer.byteLength(text);
}

/** The output schemas that the client may check the result against. For a task, any of the server's may apply. */
function outputSchemas({ view, binding, target }: ResultSource): Json[] {
  const tools = target?.route
    ? [target.route.definition]
    : view.routing.source.catalogs.get(binding.server.name)?.tools;
  return (tools ?? []).flatMap((tool) => tool.object('outputSchema') ?? []);
}

function describeAttachments(id: string, [first, ...others]: Json[]): string {
  if (!first) return '';
  const type = JSON.stringify((first.string('mimeType') ?? first.string('type') ?? '').slice(0, 40));
  const more = others.length > 0 ? `, and so on up to "${id}.${others.length + 1}"` : '';
  return ` Its blocks that are not text are left out. The id "${id}.1" gives the first (${type}, ${sizeOf(first)} bytes)${more}.`;
}

/**
 * Applies `maxResult`. It runs after the result hook, so what it stores is already masked. It is not one of the hook's
 * filters, because it has to wait for the store.
 */
export class ResultLimiter {
  constructor(
    private readonly stored: StoredResults,
    private readonly log: Log,
  ) {}

  /** Returns undefined, without parsing anything, if the reply can go as it is. */
  limit({ result }: Reply, source: ResultSource): Promise<Reply> | undefined {
    const { call, binding, target } = source;
    const { maxResult } = binding.server;
    if (maxResult === undefined || !result || sizeOf(result) <= maxResult) return undefined;
    // Only a model has a context to protect.
    if (call.client.channel.isCommand || target?.route?.isAppOnly) return undefined;
    const isInTask = call.method === 'tasks/get';
    if (!isInTask && call.method !== 'tools/call' && call.method !== 'tasks/result') return undefined;
    const toolResult = isInTask ? result.object('result') : result;
    if (!toolResult || !(toolResult.get('content')?.isArray || toolResult.get('structuredContent'))) return undefined;
    return this.#shorten(toolResult, source, maxResult).then(
      (short) => ({ result: isInTask ? result.with({ result: short }) : short }),
      // The call has run, so a result that is too large is better than none.
      (error: unknown) => {
        this.log.warn({ server: binding.server.name }, `A large result could not be stored: ${errorText(error)}`);
        return { result };
      },
    );
  }

  async #shorten(result: Json, source: ResultSource, limit: number): Promise<Json> {
    const { view, call, binding, target } = source;
    await view.discoverOwnTools();
    const reader = view.routing.readResultName;
    // Policy rejects `read_result`, so the rest of the result would be lost.
    if (!reader) return result;
    const server = binding.server.name;
    const blocks = result.get('content')?.items ?? [];
    const structured = result.get('structuredContent');
    const notices = blocks.slice(-2).filter((block) => isNotice(block) && sizeOf(block) < limit / 2);
    const whole = resultText(
      blocks.filter((block) => !notices.includes(block)),
      structured,
    );
    const id = await this.stored.save(view.caller, { server, tool: target?.name ?? null, max_result: limit }, whole);

    const { text, attachments } = whole;
    const [size, outline] = [sizeOf(result), outlineOf(text, limit * OUTLINE_SHARE)];
    const schemas = structured ? outputSchemas(source) : [];
    const build = (start: string, structuredContent: Json | undefined): Json => {
      const notice =
        `Note from the gateway: this result has ${size} bytes, so it is cut${structuredContent ? ', its structured content too' : ''}. ` +
        `Its text has ${text.length} characters (${outline}). For an hour, ${reader} with {"id":"${id}"} gives more: ` +
        `add "offset":${start.length} to read on, or "find" to search.${describeAttachments(id, attachments)}`;
      const content = Json.of([...(text === '' ? [] : [{ type: 'text', text: start }]), ...notices]);
      const meta = { [RESULT_KEY]: { id, size, length: text.length, nextOffset: start.length } };
      const cut = result.with({ content, structuredContent }).withMeta(meta);
      return withNotice(cut, content, call.client, { type: 'result-cut', server }, notice);
    };
    const roomBeside = (kept: Json | undefined): number => limit - sizeOf(build('', kept)) - RESERVED_BYTES;
    // Without a schema, the structured content is left out, and the client shows the text in its place.
    const short =
      structured && schemas.length > 0
        ? shortenStructured(structured, schemas, roomBeside(Json.EMPTY) >> 1)
        : undefined;
    // Where a schema keeps the structured content from fitting, the text still gets its half.
    return build(startWithin(text, Math.max(roomBeside(short), roomBeside(short && Json.EMPTY) >> 1)), short);
  }
}
