import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { type OperationOutput, run } from '../../api/operations.ts';
import { NONE } from '../../format.ts';
import { Badge } from '../../parts/badge.tsx';
import { Confirm } from '../../parts/confirm.tsx';
import { Button } from '../../parts/controls.tsx';
import { Panel } from '../../parts/layout.tsx';
import { Failure } from '../../parts/notice.tsx';
import { type Column, Table } from '../../parts/table.tsx';
import { Ago, Until } from '../../parts/time.tsx';
import { useAction } from '../../state/action.ts';
import { useOperation } from '../../state/polling.ts';
import { useNameFilter } from './users.tsx';

type Token = OperationOutput<'tokens'>[number];

function rightsOf({ operator, readOnly, teams }: Token): string {
  return readOnly ? 'Read-only' : [operator ? 'Operator' : 'Member', ...teams].join(' · ');
}

function expiryOf({ expired, expiresAt }: Token): VNode | string {
  if (expired) return <Badge look={['Expired', 'warning']} />;
  return expiresAt ? <Until at={expiresAt} /> : 'Never';
}

function ConfirmRevocation({ token: { id, user }, onDone }: { token: Token; onDone: () => void }): VNode {
  const revoke = useAction(() => run('revokeToken', { id }).then(onDone));
  return (
    <Confirm
      title={`Revoke the token ${id}?`}
      yes="Revoke it"
      isDangerous
      action={revoke}
      onYes={() => revoke.start()}
      onCancel={onDone}
    >
      <p>
        It stops working at once. {user} keeps any other tokens, sign-ins and keys. To end those too, offboard them.
      </p>
    </Confirm>
  );
}

export function Tokens(): VNode {
  const tokens = useOperation('tokens', {}, { intervalMs: 5000 });
  const matches = useNameFilter();
  const [chosen, setChosen] = useState<Token | undefined>(undefined);
  const rows = tokens.data?.filter(({ user }) => matches(user)) ?? [];
  const columns: Column<Token>[] = [
    { title: 'Token', width: '8rem', class: 'mono', cell: ({ id }) => id },
    { title: 'User', cell: ({ user }) => user },
    { title: 'Rights', class: 'wide muted', cell: rightsOf },
    { title: 'Issued by', width: '8rem', class: 'widest muted', cell: ({ issuedBy }) => issuedBy ?? NONE },
    {
      title: 'Last used',
      width: '7rem',
      class: 'widest muted',
      cell: ({ lastUsedAt }) => (lastUsedAt ? <Ago at={lastUsedAt} /> : 'Never'),
    },
    { title: 'Expires', width: '7rem', class: 'wide muted', cell: expiryOf },
    {
      title: 'Access',
      width: '6.25rem',
      class: 'number',
      cell: (token) => (
        <Button kind="danger" onClick={() => setChosen(token)}>
          Revoke<span class="unseen"> {token.id}</span>
        </Button>
      ),
    },
  ];
  return (
    <>
      <Failure error={tokens.data ? undefined : tokens.error} />
      {rows.length > 0 && (
        <Panel title="Tokens">
          <Table label="Tokens" columns={columns} rows={rows} keyOf={({ id }) => id} />
        </Panel>
      )}
      {chosen && <ConfirmRevocation token={chosen} onDone={() => setChosen(undefined)} />}
    </>
  );
}
