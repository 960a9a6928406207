import type { VNode } from 'preact';
import type { OperationInput, OperationOutput } from '../../api/operations.ts';
import { counted, dollars, formatTime, formatSpan } from '../../format.ts';
import { Badge, Dot } from '../../parts/badge.tsx';
import { Empty, Facts, Page, Panel } from '../../parts/layout.tsx';
import { Loaded, Message, Notice } from '../../parts/notice.tsx';
import { ExternalLink } from '../../parts/text.tsx';
import { useOperation } from '../../state/polling.ts';
import { href } from '../../state/route.ts';
import { lookOf } from './issue-state.ts';

type Diagnosis = OperationOutput<'colonyIssue'>;

function Findings({ diagnosis }: { diagnosis: Diagnosis }): VNode {
  const { issue, block, task, workflow, waiting_for: awaited, constraints, unsent } = diagnosis;
  return (
    <Panel title="Diagnosis">
      <div class="padded">
        <Facts
          of={{
            'In this state': formatSpan(diagnosis.in_state_seconds * 1000),
            'Held because': block?.reason,
            'Waits for': awaited.map(({ repo, number, state }) => `${repo}#${number} (${state})`).join(', '),
            Task: task && `${task.type}, ${task.status}, after ${counted(task.attempts, 'attempt')}`,
            Worker: task?.worker_id,
            'Task error': task?.error,
            'Not on GitHub': unsent.map(({ status, error }) => error ?? status).join('\n'),
            Constraints: constraints.join('\n'),
            'Pull request': issue.pr_number && `#${issue.pr_number}`,
            Complexity: issue.complexity,
            Cost: dollars(issue.cost_usd, issue.known_cost_usd),
            Workflow: `${workflow.id}, version ${workflow.version}`,
          }}
        />
      </div>
    </Panel>
  );
}

function History({ history, issue }: Pick<Diagnosis, 'history' | 'issue'>): VNode {
  return (
    <Panel title="History">
      <ol class="list">
        {history.toReversed().map(({ to, actor, reason, at }, index) => (
          <li key={history.length - index}>
            <div class="row spread">
              <Dot look={lookOf(to, index === 0 ? issue.closure_reason : null)} />
              <span class="muted">{`${actor} · ${formatTime(at)}`}</span>
            </div>
            <div class="muted">{reason}</div>
          </li>
        ))}
      </ol>
    </Panel>
  );
}

function Runs({ runs }: Pick<Diagnosis, 'runs'>): VNode {
  return (
    <Panel title="Agent runs">
      {runs.length === 0 ? (
        <Empty title="No agent has worked on it">A run appears when a worker finishes its task.</Empty>
      ) : (
        <ol class="list">
          {runs.toReversed().map(({ station, outcome, model, error, cost_usd, duration_seconds }, index) => (
            <li key={runs.length - index}>
              <div class="row spread">
                <span>{`${station}: ${outcome}`}</span>
                <span class="muted">
                  {[model, formatSpan(duration_seconds * 1000), dollars(cost_usd)].filter(Boolean).join(' · ')}
                </span>
              </div>
              <div class="muted">{error}</div>
            </li>
          ))}
        </ol>
      )}
    </Panel>
  );
}

export function IssuePage(which: OperationInput<'colonyIssue'> & { number: string }): VNode {
  const found = useOperation('colonyIssue', which, { intervalMs: 3000 });
  const issue = found.data?.issue;
  const name = `${which.repo}#${which.number}`;
  return (
    <Page
      title={issue?.title ?? name}
      parent={['Colony', href(['colony', which.server])]}
      badge={issue && <Badge look={lookOf(issue.state, issue.closure_reason)} />}
      about={issue && <ExternalLink to={issue.url}>{name}</ExternalLink>}
    >
      <Loaded from={found}>
        {(diagnosis) => (
          <>
            {diagnosis.recommendations.length > 0 && (
              <Notice tone="busy">
                <strong>What to do</strong>
                <Message text={diagnosis.recommendations.join('\n')} />
              </Notice>
            )}
            <Findings diagnosis={diagnosis} />
            <div class="halves">
              <History history={diagnosis.history} issue={diagnosis.issue} />
              <Runs runs={diagnosis.runs} />
            </div>
          </>
        )}
      </Loaded>
    </Page>
  );
}
