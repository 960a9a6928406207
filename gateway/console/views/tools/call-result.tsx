import type { VNode } from 'preact';
import type { OperationOutput } from '../../api/operations.ts';
import { latency } from '../../format.ts';
import { Badge, type StatusLabel } from '../../parts/badge.tsx';
import { NeedsApproval } from '../../parts/notice.tsx';
import { Block, JsonBlock } from '../../parts/text.tsx';
import { textIn } from './parameters.ts';

interface ToolResult {
  content?: unknown;
  isError?: unknown;
  _meta?: { 'gateway/error'?: { code?: unknown; approvalId?: unknown } };
}

/** Images and other content are only named, because the page renders nothing from a server except text. */
function textOf({ content }: ToolResult): string {
  const items = (Array.isArray(content) ? content : []) as ({ type?: unknown; text?: unknown } | null)[];
  return items.map((item) => (item?.type === 'text' ? textIn(item.text) : `[${textIn(item?.type)}]`)).join('\n');
}

export function CallResult({
  answer: { result, error },
  took,
}: {
  answer: OperationOutput<'catalogCall'>;
  took: number;
}): VNode {
  const parsed = (JSON.parse(result ?? '{}') ?? {}) as ToolResult;
  const { code, approvalId } = parsed._meta?.['gateway/error'] ?? {};
  if (code === 'APPROVAL_REQUIRED' && typeof approvalId === 'string') return <NeedsApproval id={approvalId} />;
  const look: StatusLabel = error || parsed.isError ? [textIn(code) || 'Error', 'bad'] : ['OK', 'good'];
  const text = textOf(parsed);
  return (
    <div class="stack close">
      <p class="row" role="status">
        <Badge look={look} /> <span class="muted">{latency(took)}</span>
      </p>
      {text && <Block label="Result" text={text} />}
      <details open={!text}>
        <summary>The whole answer</summary>
        <JsonBlock label="The whole answer" json={result ?? error ?? ''} />
      </details>
    </div>
  );
}
