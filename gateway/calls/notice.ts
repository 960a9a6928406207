import type { Client } from '../../protocol/call.ts';
import { Json } from '../../protocol/json.ts';

const NOTICE_KEY = 'gateway/notice';

/** What a program can read of a notice. */
export interface Notice {
  type: string;
  server: string;
}

export function noticeBlock(notice: Notice, text: string): Json {
  return Json.of({ type: 'text', text, _meta: { [NOTICE_KEY]: notice } });
}

export function isNotice(block: Json): boolean {
  return block.get('_meta')?.get(NOTICE_KEY) !== undefined;
}

/**
 * Adds a last block, in which the gateway tells the model something about this result. If the result has structured
 * content, Claude Code and Codex give the model that in place of the text blocks. Claude Code still passes on a resource
 * block. Codex passes on nothing else, and does not check the structured content against the tool's schema.
 */
export function withNotice(result: Json, content: Json, client: Client, notice: Notice, text: string): Json {
  const structured = result.get('structuredContent');
  const clientName = client.info?.string('name');
  const body =
    structured && clientName === 'claude-code'
      ? { type: 'resource', resource: { uri: 'gateway://notice', mimeType: 'text/plain', text } }
      : { type: 'text', text };
  const block = Json.of({ ...body, _meta: { [NOTICE_KEY]: notice } });
  const blocks = content.text.slice(1, -1).trim();
  return result.with({
    content: new Json(`[${blocks}${blocks && ','}${block.text}]`),
    ...(structured?.isObject &&
      clientName === 'codex-mcp-client' && { structuredContent: structured.with({ [NOTICE_KEY]: text }) }),
  });
}
