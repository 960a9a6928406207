import type { VNode } from 'preact';
import { type OperationOutput, run } from '../../api/operations.ts';
import { Button, Select } from '../../parts/controls.tsx';
import { Empty, Page, Panel } from '../../parts/layout.tsx';
import { Failure, Loaded, Notice } from '../../parts/notice.tsx';
import { Problems } from '../../parts/problems.tsx';
import { useAction } from '../../state/action.ts';
import { useDraft } from '../../state/draft.ts';
import { useOverview } from '../../state/overview.ts';
import { useOperation } from '../../state/polling.ts';
import { type PageRoute, setQuery } from '../../state/route.ts';
import { Editor } from './editor.tsx';
import { Replay } from './replay.tsx';

const BLANK = '{\n  "mcp::call": [\n    // { "match": { "tool": "read_*" }, "action": "approve" }\n  ]\n}\n';

function Draft({
  of,
  saved: { file, text: saved },
}: {
  of: string | undefined;
  saved: OperationOutput<'policyFile'>;
}): VNode {
  const [text, setText] = useDraft(`policy ${file}`, saved ?? BLANK);
  const replay = useAction(async (signal) => ({ text, outcome: await run('draft', { of, text }, { signal }) }));
  const actions = (
    <>
      {text !== (saved ?? BLANK) && <Button onClick={() => setText(undefined)}>Discard edits</Button>}
      <Button kind="primary" isBusy={replay.isBusy} onClick={() => replay.start()}>
        {replay.isBusy ? 'Replaying…' : 'Replay'}
      </Button>
    </>
  );
  return (
    <div class="halves">
      <Panel title="Draft" actions={actions}>
        <Editor label="Draft policy" text={text} onInput={setText} />
        <p class="panel-foot">
          <span>
            Nothing is saved here. To put it in force, copy it to <span class="mono">{file}</span>.
          </span>
        </p>
      </Panel>
      <Panel title="What would change">
        <Failure error={replay.error} />
        {replay.result && replay.result.text !== text && (
          <Notice tone="plain">The draft has changed since this replay.</Notice>
        )}
        {replay.result ? (
          <Replay result={replay.result.outcome} />
        ) : (
          <Empty title="Nothing is replayed yet">
            Edit or paste a draft, then press Replay. The latest 10,000 calls are judged again, and none is made.
          </Empty>
        )}
      </Panel>
    </div>
  );
}

/** Runs only on request, because it starts the servers whose tools are not known yet. */
function Lint(): VNode {
  const lint = useAction((signal) => run('lint', {}, { signal }));
  const findings = lint.result?.map((finding) => ({ ...finding, isWarning: finding.kind !== 'error' }));
  const check = (
    <Button isBusy={lint.isBusy} onClick={() => lint.start()}>
      Check the rules
    </Button>
  );
  return (
    <Panel title="Rules in force" actions={check}>
      <Failure error={lint.error} />
      {findings?.length ? (
        <Problems of={findings} />
      ) : (
        <p class="padded muted" role="status">
          {findings
            ? 'No rule is broken, shadowed or unmatched.'
            : 'Check the saved files for rules that are broken, shadowed or match nothing.'}
        </p>
      )}
    </Panel>
  );
}

function PolicyFile({ of }: { of: string | undefined }): VNode {
  const saved = useOperation('policyFile', { of });
  return <Loaded from={saved}>{(data) => <Draft of={of} saved={data} />}</Loaded>;
}

export function Policy({ query: { of } }: PageRoute): VNode {
  const choices = [
    { value: undefined, label: 'Global policy' },
    ...useOverview().teams.map((team) => ({ value: team, label: `Team ${team}` })),
  ];
  return (
    <Page
      title="Policy"
      about="Try a change against real calls before you save it."
      actions={
        <Select label="Policy file" value={of} choices={choices} onChange={(value) => setQuery({ of: value })} />
      }
    >
      <PolicyFile key={of} of={of} />
      <Lint />
    </Page>
  );
}
