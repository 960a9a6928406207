import type { VNode } from 'preact';
import { type OperationOutput, run } from '../../api/operations.ts';
import { Button } from '../../parts/controls.tsx';
import { Page, Panel } from '../../parts/layout.tsx';
import { Failure, Loaded, Notice } from '../../parts/notice.tsx';
import { Block, JsonBlock } from '../../parts/text.tsx';
import { useAction } from '../../state/action.ts';
import { useDebounced } from '../../state/debounced.ts';
import { useDraft } from '../../state/draft.ts';
import { useOperation } from '../../state/polling.ts';
import { href } from '../../state/route.ts';
import { CallResult } from './call-result.tsx';
import { Decision } from './decision.tsx';
import { blankArguments, parametersOf, textIn } from './parameters.ts';
import { useToolSwitches } from './switching.tsx';
import { TeamSelect } from './team-select.tsx';

type Tool = OperationOutput<'catalogTool'>;

function Definition({ tool: { definition } }: { tool: Tool }): VNode {
  const parameters = parametersOf(definition.inputSchema);
  return (
    <Panel title="Definition">
      <div class="padded">
        <Block label="Description" text={textIn(definition.description) || 'It has no description.'} isProse />
      </div>
      <ul class="list">
        {parameters.map(({ name, type, description, isRequired }) => (
          <li key={name}>
            <span class="mono">{name}</span>{' '}
            <span class="muted">{[type, isRequired && 'required'].filter(Boolean).join(', ')}</span>
            <div class="muted">{description}</div>
          </li>
        ))}
        <li>
          <details>
            <summary>As the server gave it</summary>
            <JsonBlock label="The whole definition" json={JSON.stringify(definition)} />
          </details>
        </li>
      </ul>
    </Panel>
  );
}

function Workbench({ tool, team }: { tool: Tool; team: string | undefined }): VNode {
  const { name } = tool;
  const [args, setArgs] = useDraft(`arguments ${name}`, blankArguments(parametersOf(tool.definition.inputSchema)));
  const call = useAction(async (signal) => {
    const started = performance.now();
    const answer = await run('catalogCall', { name, arguments: args }, { team, signal });
    return { answer, took: performance.now() - started };
  });
  return (
    <div class="halves">
      <div class="stack">
        <Definition tool={tool} />
        <Panel title="Try a call">
          <div class="padded stack">
            <label class="field">
              Arguments, as JSON
              <textarea
                class="mono"
                rows={6}
                spellcheck={false}
                value={args}
                onInput={(event) => setArgs(event.currentTarget.value)}
              />
            </label>
            <div class="row">
              <Button kind="primary" isBusy={call.isBusy} onClick={() => call.start()}>
                {call.isBusy ? 'Calling…' : 'Call the tool'}
              </Button>
              <span class="muted">It really runs, under policy and in your name.</span>
            </div>
            <Failure error={call.error} />
            {call.result && <CallResult {...call.result} />}
          </div>
        </Panel>
      </div>
      <Decision tool={tool} args={useDebounced(args) ?? args} team={team} />
    </div>
  );
}

export function ToolPage({ name, team }: { name: string; team: string | undefined }): VNode {
  const tool = useOperation('catalogTool', { name }, { team, intervalMs: 2000 });
  const { switchFor, outcome } = useToolSwitches(team);
  const server = tool.data && href(['servers', tool.data.server]);
  const about = tool.data && (
    <>
      Of <a href={server}>{tool.data.server}</a>. Agents know it as <span class="mono">{name}</span>.
    </>
  );
  return (
    <Page
      title={tool.data?.tool ?? name}
      parent={['Tools', href(['tools'], { team })]}
      about={about}
      badge={
        tool.data && (
          <span class="muted">
            {switchFor(tool.data)} {tool.data.isDisabled ? 'Switched off' : 'On'}
          </span>
        )
      }
      actions={<TeamSelect team={team} />}
    >
      {outcome}
      {tool.data?.isWithheld && (
        <Notice tone="warning">
          It is new or has changed, so no call reaches it until you <a href={server}>review it</a>.
        </Notice>
      )}
      <Loaded from={tool}>{(data) => <Workbench key={JSON.stringify([team])} tool={data} team={team} />}</Loaded>
    </Page>
  );
}
