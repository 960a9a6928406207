import type { Upstream } from '../../../connectors/upstream.ts';
import type { Call } from '../../../protocol/call.ts';
import type { Reply } from '../../../protocol/replies.ts';
import { withNotice } from '../notice.ts';

/** If a confined server's call failed because of its sandbox, the reply says so, and how a person can allow it. */
export function withBlockNotice(reply: Reply, { client }: Call, upstream: Upstream, startedAt: number): Reply {
  const transport = upstream.connection?.peer.transport;
  if (reply.error) {
    const message = reply.error.string('message') ?? '';
    const explanation = transport?.explainBlocks?.(message, startedAt);
    return explanation ? { error: reply.error.with({ message: `${message}\n${explanation}` }) } : reply;
  }
  const content = reply.result.get('isError')?.text === 'true' ? reply.result.get('content') : undefined;
  if (!content?.isArray) return reply;
  const failure = content.items.flatMap((block) => block.string('text') ?? []).join('\n');
  const explanation = transport?.explainBlocks?.(failure, startedAt);
  if (!explanation) return reply;
  const notice = { type: 'sandbox-blocked', server: upstream.server.name };
  return { result: withNotice(reply.result, content, client, notice, `Note from the gateway: ${explanation}`) };
}
