import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { type OperationOutput, run } from '../../api/operations.ts';
import { count, counted, NONE } from '../../format.ts';
import { Badge, Dot, type StatusLabel } from '../../parts/badge.tsx';
import { Confirm } from '../../parts/confirm.tsx';
import { Button, Search } from '../../parts/controls.tsx';
import { Empty, Panel } from '../../parts/layout.tsx';
import { Failure, Loaded, Notice } from '../../parts/notice.tsx';
import { type Column, Table } from '../../parts/table.tsx';
import { Ago } from '../../parts/time.tsx';
import { useAction } from '../../state/action.ts';
import { useOperation } from '../../state/polling.ts';
import { setQuery, useRoute } from '../../state/route.ts';
import { usePerson } from '../../state/session.ts';

type User = OperationOutput<'users'>[number];
type Removal = OperationOutput<'removeUser'>;

const STATES: Record<User['state'], StatusLabel> = {
  active: ['Active', 'good'],
  'no access': ['No access', 'plain'],
  removed: ['Removed', 'plain'],
  'being removed': ['Half removed', 'warning'],
};

/** The search field narrows both the people and their tokens. */
export function useNameFilter(): (name: string) => boolean {
  const wanted = useRoute().query.name?.trim().toLowerCase() ?? '';
  return (name) => name.toLowerCase().includes(wanted);
}

function Removed({ removal: { user, tokens, approvals, remembered, secrets, signIns } }: { removal: Removal }): VNode {
  const unrevoked = signIns.filter(({ revoked }) => !revoked);
  return (
    <Notice tone={unrevoked.length + secrets.length > 0 ? 'warning' : 'good'}>
      <strong>{user} is removed</strong>
      That ended {counted(tokens.length, 'token')}, {counted(signIns.length, 'sign-in')},{' '}
      {counted(approvals, 'approval')} and {counted(remembered, '“always” answer')}.
      {unrevoked.map(({ server, error }) => (
        <p key={server}>
          Their sign-in to {server} is deleted, but not revoked. {error ?? 'Its issuer offers no revocation.'} End it at
          the issuer.
        </p>
      ))}
      {secrets.length > 0 && (
        <p>Their own keys ({secrets.join(', ')}) are deleted. Revoke them at the services that issued them.</p>
      )}
    </Notice>
  );
}

function ConfirmRemoval({ name, onDone }: { name: string; onDone: (removal?: Removal) => void }): VNode {
  const remove = useAction(async () => onDone(await run('removeUser', { name })));
  return (
    <Confirm
      title={`Offboard ${name}?`}
      yes="Remove them"
      isDangerous
      action={remove}
      onYes={() => remove.start()}
      onCancel={() => onDone()}
    >
      <p>
        This ends their access at once, and deletes their sign-ins, keys, approvals and servers' files. It cannot be
        undone. Their calls stay in the audit log.
      </p>
    </Confirm>
  );
}

export function Users(): VNode {
  const person = usePerson();
  const users = useOperation('users', {}, { intervalMs: 5000 });
  const matches = useNameFilter();
  const [leaving, setLeaving] = useState<string | undefined>(undefined);
  const [removal, setRemoval] = useState<Removal | undefined>(undefined);
  const readmit = useAction((_signal, name: string) => run('readmitUser', { name }));
  const actionFor = ({ name, state, provider }: User): VNode | false => {
    if (state === 'removed') {
      return (
        provider === 'blocked' && (
          <Button isBusy={readmit.isBusy} onClick={() => readmit.start(name)}>
            Readmit<span class="unseen"> {name}</span>
          </Button>
        )
      );
    }
    return (
      name !== person.user && (
        <Button kind="danger" onClick={() => setLeaving(name)}>
          Offboard<span class="unseen"> {name}</span>
        </Button>
      )
    );
  };
  const columns: Column<User>[] = [
    {
      title: 'Name',
      class: 'wraps',
      cell: ({ name, operator }) => (
        <>
          <span>{name}</span>
          {operator && <Badge look={['Operator', 'busy']} />}
        </>
      ),
    },
    { title: 'Teams', width: '20%', class: 'wide muted', cell: ({ teams }) => teams.join(', ') || NONE },
    { title: 'State', width: '7rem', cell: ({ state }) => <Dot look={STATES[state]} /> },
    { title: 'Tokens', width: '4.5rem', class: 'wide number', cell: ({ tokens }) => count(tokens) },
    {
      title: 'Last seen',
      width: '8rem',
      class: 'widest number muted',
      cell: ({ lastSeenAt }) => (lastSeenAt ? <Ago at={lastSeenAt} /> : 'Never'),
    },
    { title: 'Access', width: '7rem', class: 'number', cell: actionFor },
  ];
  const search = (
    <Search label="Filter by name" value={useRoute().query.name} onChange={(name) => setQuery({ name })} />
  );
  return (
    <Panel title="People" actions={search}>
      <Failure error={readmit.error} />
      {removal && <Removed removal={removal} />}
      <Loaded from={users}>
        {(all) => {
          const rows = all.filter(({ name }) => matches(name));
          if (rows.length > 0) return <Table label="People" columns={columns} rows={rows} keyOf={({ name }) => name} />;
          return all.length > 0 ? (
            <Empty title="Nobody matches">Change the name above.</Empty>
          ) : (
            <Empty title="No members yet">Issue a token to let someone use this gateway over HTTP.</Empty>
          );
        }}
      </Loaded>
      {leaving !== undefined && (
        <ConfirmRemoval
          name={leaving}
          onDone={(done) => {
            setLeaving(undefined);
            setRemoval(done);
          }}
        />
      )}
    </Panel>
  );
}
