import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { type OperationInput, type OperationOutput, run } from '../../api/operations.ts';
import { Badge } from '../../parts/badge.tsx';
import { EditOutcome } from '../../parts/config-change.tsx';
import { Confirm } from '../../parts/confirm.tsx';
import { Button } from '../../parts/controls.tsx';
import { Facts, Panel } from '../../parts/layout.tsx';
import { Failure, Loaded, Message, Notice } from '../../parts/notice.tsx';
import { Ago } from '../../parts/time.tsx';
import { useAction } from '../../state/action.ts';
import { useOperation } from '../../state/polling.ts';

type Report = OperationOutput<'sandbox'>;
type Blocked = Report['blocked'][number];
type Change = Omit<OperationInput<'changeSandbox'>, 'server'>;

interface Question {
  title: string;
  text: string;
  yes: string;
  change: Change;
}

const VERBS: Record<Blocked['kind'], string> = { read: 'read', write: 'write', network: 'reach' };

const MEANINGS: Record<Report['confinement'], string> = {
  confined: "It sees the system's programs, its own package, a private home, and only what is granted.",
  members: "It is confined when it runs for a team's member. For the gateway's owner, it is not.",
  none: "It is not confined, so it can do whatever the gateway's account can.",
};

function grantQuestion({ server, confinement }: Report, kind: Blocked['kind'], target: string): Question {
  const widens = confinement === 'members' ? ' It is then confined for the owner too.' : '';
  return {
    title: `Let ${server} ${VERBS[kind]} ${target}?`,
    text: `The server itself asked for this, so grant it only if its work needs it. A folder includes all that is in it. The grant applies to everyone who uses this entry.${widens}`,
    yes: 'Grant it',
    change: { [kind]: [target] },
  };
}

function switchQuestion({ server, confinement }: Report): Question {
  return confinement === 'confined'
    ? {
        title: `Run ${server} without a sandbox?`,
        text: "It can then do whatever the gateway's account can, also for members. Its grants are removed from the entry.",
        yes: 'Remove the sandbox',
        change: { confined: false },
      }
    : {
        title: `Confine ${server}?`,
        text: 'It is restarted with a private home, and no access to your files. What it then tries in vain is listed here, for you to grant.',
        yes: 'Confine it',
        change: { confined: true },
      };
}

function Grants({ grants: { read, write, network } }: { grants: NonNullable<Report['grants']> }): VNode {
  const listed = (items: string[]): VNode | string =>
    items.length > 0 ? <span class="mono">{items.join('\n')}</span> : 'Nothing more';
  return (
    <Facts
      of={{
        'May read': listed(read),
        'May write': listed(write),
        'May reach': network === 'all' ? 'Any host' : network.length > 0 ? listed(network) : 'No host',
      }}
    />
  );
}

function BlockedList({ report, ask }: { report: Report; ask: (question: Question) => void }): VNode {
  return (
    <ul class="list" aria-label="Blocked">
      {report.blocked.map(({ kind, target, time, offers }) => (
        <li key={`${kind} ${target}`} class="row">
          <span class="grows">
            <Badge look={['Blocked', 'warning']} /> It tried to {VERBS[kind]} <span class="mono">{target}</span>{' '}
            <span class="muted">
              <Ago at={time} />
            </span>
          </span>
          {offers.map((offer) => (
            <Button key={offer} onClick={() => ask(grantQuestion(report, kind, offer))}>
              {offer === target ? 'Grant' : 'Grant its folder'}
              <span class="unseen"> {offer}</span>
            </Button>
          ))}
          {offers.length === 0 && <span class="muted">No grant can allow this.</span>}
        </li>
      ))}
    </ul>
  );
}

export function Sandbox({ server }: { server: string }): VNode {
  const found = useOperation('sandbox', { server }, { intervalMs: 3000 });
  const [question, ask] = useState<Question | undefined>(undefined);
  const change = useAction((_signal, wanted: Change) =>
    run('changeSandbox', { server, ...wanted }).finally(() => ask(undefined)),
  );
  const report = found.data;
  const isConfined = report?.confinement === 'confined';
  const actions = report && (isConfined || !report.problem) && (
    <Button onClick={() => ask(switchQuestion(report))}>{isConfined ? 'Remove sandbox' : 'Confine'}</Button>
  );
  return (
    <Panel title="Sandbox" actions={actions}>
      <Failure error={change.error} />
      <EditOutcome edit={change.result} server={server} />
      <Loaded from={found}>
        {(data) => (
          <>
            <div class="padded stack">
              <p>{MEANINGS[data.confinement]}</p>
              {[...(data.problem ? [data.problem] : []), ...data.notes].map((text) => (
                <Notice key={text} tone={data.confinement === 'none' ? 'plain' : 'warning'}>
                  <Message text={text} />
                </Notice>
              ))}
              {data.grants && <Grants grants={data.grants} />}
            </div>
            {data.blocked.length > 0 && <BlockedList report={data} ask={ask} />}
          </>
        )}
      </Loaded>
      {question && (
        <Confirm
          title={question.title}
          yes={question.yes}
          isDangerous={question.change.confined === false}
          action={change}
          onYes={() => change.start(question.change)}
          onCancel={() => ask(undefined)}
        >
          <p>{question.text}</p>
        </Confirm>
      )}
    </Panel>
  );
}
