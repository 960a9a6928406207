import type { ComponentChildren, VNode } from 'preact';
import type { OperationOutput } from '../../api/operations.ts';
import { count, counted, dollars } from '../../format.ts';
import { Badge } from '../../parts/badge.tsx';
import { Empty, Panel, Tiles } from '../../parts/layout.tsx';
import { Notice } from '../../parts/notice.tsx';
import { Ago } from '../../parts/time.tsx';
import { href } from '../../state/route.ts';

type Status = OperationOutput<'colonyStatus'>;
type Counts = Record<string, number>;

const sum = (counts: Counts): number => Object.values(counts).reduce((total, each) => total + each, 0);

function Bars({ counts, label }: { counts: Counts; label: (name: string) => ComponentChildren }): VNode {
  const greatest = Math.max(...Object.values(counts));
  return (
    <ul class="bar-list padded">
      {Object.entries(counts).map(([name, amount]) => (
        <li key={name}>
          <span>{label(name)}</span>
          <span class="bar" style={{ width: `${(100 * amount) / greatest}%` }} />
          <b>{count(amount)}</b>
        </li>
      ))}
    </ul>
  );
}

function Unfiled({ filings }: { filings: Status['unfiled'] }): VNode {
  return (
    <Panel title="Filed, but not on GitHub">
      <ul class="list">
        {filings.map(({ repo, title, status, attempts, error, created_at }) => (
          <li key={`${repo} ${created_at} ${title}`}>
            <div class="row">
              <strong>{title}</strong>
              <Badge
                look={
                  status === 'failed' ? ['Refused', 'bad'] : error ? ['Retrying', 'warning'] : ['To be sent', 'busy']
                }
              />
            </div>
            <div>{error}</div>
            <div class="muted">
              {repo} · filed <Ago at={created_at} /> ·{' '}
              {status === 'failed' ? 'Correct it, and file it again.' : counted(attempts, 'attempt')}
            </div>
          </li>
        ))}
      </ul>
    </Panel>
  );
}

export function Summary({ server, status }: { server: string; status: Status }): VNode {
  const { workers, queue, active_issues: active, dead_letters: dead, github_writes: writes, cost } = status;
  const refusedChanges = writes.failed - status.unfiled.filter((filing) => filing.status === 'failed').length;
  const seenAt = status.sprint_master_seen_at;
  return (
    <>
      {workers.total === 0 && (
        <Notice tone="warning">
          No worker is running, so the queue does not move. Start them with <code>colony run</code>.
        </Notice>
      )}
      {refusedChanges > 0 && (
        <Notice tone="bad">
          GitHub refused {count(refusedChanges)} of Colony's changes. Each issue's page says why.
        </Notice>
      )}
      {status.unfiled.length > 0 && <Unfiled filings={status.unfiled} />}
      <Tiles
        of={[
          { label: 'Active issues', value: count(sum(active)) },
          {
            label: 'Queued tasks',
            value: count(sum(queue)),
            note: dead > 0 ? `and ${count(dead)} out of retries` : undefined,
          },
          { label: 'Busy workers', value: count(workers.busy), note: `of ${count(workers.total)}` },
          { label: 'Cost this month', value: dollars(cost.total_usd, cost.known_cost_usd) },
        ]}
      />
      <div class="halves even">
        <Panel title="Issues by state">
          {sum(active) > 0 ? (
            <Bars counts={active} label={(state) => <a href={href(['colony', server], { state })}>{state}</a>} />
          ) : (
            <Empty title="No issue is active">
              File one with the tool <code>colony_file_issue</code>.
            </Empty>
          )}
        </Panel>
        <Panel
          title="Queue"
          actions={<span class="muted">Sprint Master {seenAt ? <>seen {<Ago at={seenAt} />}</> : 'never seen'}</span>}
        >
          {sum(queue) > 0 ? (
            <Bars counts={queue} label={(type) => type} />
          ) : (
            <Empty title="The queue is empty">A task joins it when an issue is ready for its next step.</Empty>
          )}
        </Panel>
      </div>
    </>
  );
}
