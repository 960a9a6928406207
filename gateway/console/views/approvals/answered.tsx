import type { VNode } from 'preact';
import type { Approval } from '../../../admin/api-types.ts';
import { run } from '../../api/operations.ts';
import { Dot } from '../../parts/badge.tsx';
import { Button, choicesOf, Select } from '../../parts/controls.tsx';
import { Empty, Panel } from '../../parts/layout.tsx';
import { Failure, Loaded } from '../../parts/notice.tsx';
import { type Column, Table } from '../../parts/table.tsx';
import { Ago } from '../../parts/time.tsx';
import { useAction } from '../../state/action.ts';
import { useOperation } from '../../state/polling.ts';
import { href, oneOf, setQuery, useRoute } from '../../state/route.ts';
import { usePerson } from '../../state/session.ts';
import { ToolName } from '../tools/tool-name.tsx';
import { canWithdraw, STATES } from './states.ts';

const FILTERS = { unused: STATES.approved, rejected: STATES.rejected };

export function Answered(): VNode {
  const person = usePerson();
  const only = oneOf(FILTERS, useRoute().query.only);
  const answered = useOperation('answeredApprovals', { only }, { intervalMs: 3000 });
  const withdraw = useAction((_signal, id: string) => run('settle', { id, action: 'reject' }));
  const columns: Column<Approval>[] = [
    {
      title: 'Call',
      cell: (approval) => (
        <a class="row-link" href={href(['approvals', approval.id])}>
          <ToolName {...approval} />
        </a>
      ),
    },
    { title: 'Caller', width: '14%', class: 'wide', cell: ({ user }) => user },
    { title: 'Answer', width: '6.25rem', cell: ({ state }) => <Dot look={STATES[state]} /> },
    { title: 'By', width: '14%', class: 'wide', cell: ({ decidedBy }) => decidedBy },
    { title: 'Asked', width: '7rem', class: 'widest muted', cell: ({ createdAt }) => <Ago at={createdAt} /> },
    {
      title: 'Undo',
      width: '7rem',
      class: 'number',
      cell: (approval) =>
        canWithdraw(approval, person) && (
          <Button kind="danger" isBusy={withdraw.isBusy} onClick={() => withdraw.start(approval.id)}>
            Withdraw<span class="unseen"> {approval.id}</span>
          </Button>
        ),
    },
  ];
  const filter = (
    <Select
      label="Answer"
      value={only}
      choices={choicesOf('Any answer', FILTERS)}
      onChange={(value) => setQuery({ only: value })}
    />
  );
  return (
    <Panel title="Recently answered" actions={filter}>
      <Failure error={withdraw.error} />
      <Loaded from={answered}>
        {(rows) =>
          rows.length > 0 ? (
            <Table label="Recently answered" columns={columns} rows={rows} keyOf={({ id }) => id} />
          ) : (
            <Empty title={only ? 'No answer matches' : 'Nothing was answered lately'}>
              An approval can be withdrawn here until its call has used it.
            </Empty>
          )
        }
      </Loaded>
    </Panel>
  );
}
