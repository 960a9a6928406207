import type { VNode } from 'preact';
import type { Explanation } from '../../../admin/api-types.ts';
import { type OperationOutput, run } from '../../api/operations.ts';
import { lastPart } from '../../format.ts';
import { Badge, Dot } from '../../parts/badge.tsx';
import { decisionLabel, DECISIONS, ruleText } from '../../parts/decisions.ts';
import { Facts, Panel } from '../../parts/layout.tsx';
import { Loaded } from '../../parts/notice.tsx';
import { type Column, Table } from '../../parts/table.tsx';
import { usePolling } from '../../state/polling.ts';

type Layer = Explanation['layers'][number];

const SOURCES: Record<Layer['source'], string> = { global: 'Global', team: 'Team', project: 'Project' };

const LAYER_COLUMNS: Column<Layer>[] = [
  { title: 'Layer', width: '5.5rem', cell: ({ source }) => SOURCES[source] },
  {
    title: 'File',
    cell: (layer) => (
      <span class="mono" title={layer.file}>
        {lastPart(layer.file)}
        {layer.action && layer.line !== null && `:${layer.line}`}
        {!layer.trusted && <Badge look={['Not trusted', 'warning']} />}
      </span>
    ),
  },
  {
    title: 'Says',
    width: '8rem',
    cell: ({ action, exists }) => (
      <Dot look={action ? DECISIONS[action] : [exists ? 'No match' : 'No file', 'plain']} />
    ),
  },
];

function meaningOf({ action, approver, remembered, withheld }: Explanation): string {
  if (action === 'reject') return 'The call is refused.';
  if (withheld) return 'The call is refused until the tool is reviewed.';
  if (action === 'approve') return 'The call runs.';
  if (remembered) return 'It was answered with “Always”, so the call runs.';
  return `The call waits for ${approver === 'operator' ? 'an operator' : approver?.startsWith('team:') ? `the team "${approver.slice('team:'.length)}"` : 'its caller'}.`;
}

function Explained({ decision }: { decision: Explanation }): VNode {
  const { action, approver, withheld, basis, citation, match, reason, limits, layers } = decision;
  return (
    <>
      <div class="padded stack">
        <p class="row" role="status">
          <Badge look={withheld && action !== 'reject' ? ['Withheld', 'warning'] : decisionLabel(action, approver)} />{' '}
          {meaningOf(decision)}
        </p>
        <Facts
          of={{
            Rule: basis === 'broken' ? `${citation} cannot be read` : ruleText(citation),
            Match: match !== null && <code>{JSON.stringify(match)}</code>,
            Reason: reason,
            'Rate limits': limits.map(({ rate, file, line }) => `${rate} (${lastPart(file)}:${line})`).join(', '),
          }}
        />
      </div>
      <Table label="What each policy file says" columns={LAYER_COLUMNS} rows={layers} keyOf={({ file }) => file} />
      {layers.length > 1 && <p class="panel-foot">The strictest of these stands.</p>}
    </>
  );
}

/**
 * The check is made again when the rules or the tool change. It is polled too, to notice an “always”, unless each check
 * would run one of the policy's handlers.
 */
export function Decision({
  tool,
  args,
  team,
}: {
  tool: OperationOutput<'catalogTool'>;
  args: string;
  team: string | undefined;
}): VNode {
  const decision = usePolling(
    (signal) => run('catalogCheck', { name: tool.name, arguments: args }, { team, signal }),
    [tool, args, team],
    tool.hasHandlers ? Infinity : 2000,
  );
  return (
    <Panel title="Decision for these arguments">
      <Loaded from={decision}>{(data) => <Explained decision={data} />}</Loaded>
    </Panel>
  );
}
