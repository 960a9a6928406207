import type { VNode } from 'preact';
import type { Explanation } from '../../../admin/api-types.ts';
import { lastPart } from '../../format.ts';
import { Badge, Dot } from '../../parts/badge.tsx';
import { DECISIONS, ruleText } from '../../parts/decisions.ts';
import { Facts, Panel } from '../../parts/layout.tsx';
import { Loaded } from '../../parts/notice.tsx';
import { type Column, Table } from '../../parts/table.tsx';
import { useOperation } from '../../state/polling.ts';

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

function meaningOf({ action, approver, remembered }: Explanation): string {
  if (action === 'approve') return 'The call runs.';
  if (action === 'reject') return 'The call is refused.';
  if (remembered) return 'It was answered with “Always”, so the call runs.';
  return `The call waits for ${approver === 'operator' ? 'an operator' : approver?.startsWith('team:') ? `the team "${approver.slice('team:'.length)}"` : 'its caller'}.`;
}

function Explained({ decision }: { decision: Explanation }): VNode {
  const { action, basis, citation, match, reason, limits, layers } = decision;
  return (
    <>
      <div class="padded stack">
        <p class="row" role="status">
          <Badge look={DECISIONS[action]} /> {meaningOf(decision)}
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

/** A check runs the policy's handlers, so it is made when the input changes and is not polled. */
export function Decision({ name, args, team }: { name: string; args: string; team: string | undefined }): VNode {
  const decision = useOperation('catalogCheck', { name, arguments: args }, { team, intervalMs: Infinity });
  return (
    <Panel title="Decision for these arguments">
      <Loaded from={decision}>{(data) => <Explained decision={data} />}</Loaded>
    </Panel>
  );
}
