import type { VNode } from 'preact';
import type { DraftResult } from '../../../admin/api-types.ts';
import { count, counted, lastPart } from '../../format.ts';
import { Badge, type StatusLabel } from '../../parts/badge.tsx';
import { decisionLabel } from '../../parts/decisions.ts';
import { Empty, Tiles } from '../../parts/layout.tsx';
import { Problems } from '../../parts/problems.tsx';
import { JsonBlock } from '../../parts/text.tsx';
import { Ago } from '../../parts/time.tsx';
import { ToolName } from '../tools/tool-name.tsx';

type Change = Exclude<DraftResult, { problems: unknown }>['changes'][number];

function labelOf(action: Change['before'], { approver, isOverLimit }: Change['beforeTerms']): StatusLabel {
  return isOverLimit ? ['Over the limit', 'bad'] : decisionLabel(action, approver);
}

function limitsText({ limits }: Change['beforeTerms']): string {
  return limits.join(', ') || 'none';
}

function ChangedCalls({ change }: { change: Change }): VNode {
  const { before, beforeTerms, after, afterTerms, rule, user, time } = change;
  const hasOtherLimits =
    before !== 'reject' && after !== 'reject' && limitsText(beforeTerms) !== limitsText(afterTerms);
  return (
    <li class="stack close">
      <div class="row">
        <span class="grows">
          <ToolName {...change} />
        </span>
        <span class="row">
          <Badge look={labelOf(before, beforeTerms)} />
          <span role="img" aria-label="becomes">
            →
          </span>
          <Badge look={after ? labelOf(after, afterTerms) : ['Unknown', 'plain']} />
        </span>
      </div>
      {hasOtherLimits && (
        <p class="muted">
          Rate limit: {limitsText(beforeTerms)} → {limitsText(afterTerms)}
        </p>
      )}
      <details>
        <summary>
          {counted(change.count, 'call')}, {rule ? `by ${lastPart(rule)}` : 'whose deciding value was redacted'}
        </summary>
        <p class="muted">
          The latest was by {user}, <Ago at={time} />:
        </p>
        <JsonBlock label="Arguments" json={JSON.stringify(change.arguments)} />
      </details>
    </li>
  );
}

export function Replay({ result }: { result: DraftResult }): VNode {
  if ('problems' in result) return <Problems of={result.problems} />;
  const { total, changed, unchanged, unjudged, outside, changes } = result;
  if (total === 0)
    return (
      <Empty title="The draft is valid, but there are no calls to replay">Use some tools, then replay it again.</Empty>
    );
  const unlisted = changed + unjudged - changes.reduce((sum, change) => sum + change.count, 0);
  return (
    <>
      <Tiles
        of={[
          { label: 'Would change', value: count(changed), tone: changed > 0 && 'warning' },
          { label: 'Would stay', value: count(unchanged) },
          { label: 'Cannot tell', value: count(unjudged) },
        ]}
      />
      <ul class="list">
        {changes.map((change, at) => (
          <ChangedCalls key={at} change={change} />
        ))}
      </ul>
      <p class="panel-foot" role="status">
        It compared the draft with the rules in force, on the last {counted(total, 'call')}.
        {outside > 0 && ` This file does not judge the callers of ${count(outside)}.`}
        {unlisted > 0 && ` The list leaves out ${counted(unlisted, 'call')} of rarer tools.`}
      </p>
    </>
  );
}
