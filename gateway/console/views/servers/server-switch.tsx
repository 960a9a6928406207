import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { ServerStatus } from '../../../admin/api-types.ts';
import { type OperationOutput, run } from '../../api/operations.ts';
import { commandLine } from '../../format.ts';
import { EditOutcome } from '../../parts/config-change.tsx';
import { Confirm } from '../../parts/confirm.tsx';
import { Button } from '../../parts/controls.tsx';
import { Failure, Loaded } from '../../parts/notice.tsx';
import { Block } from '../../parts/text.tsx';
import { useAction, type UserAction } from '../../state/action.ts';
import { useOperation } from '../../state/polling.ts';

type Switching = UserAction<[enabled: boolean], OperationOutput<'switch'>>;

export function EntryCommand({ entry: { command, url } }: { entry: OperationOutput<'serverCommand'> }): VNode {
  if (!command && !url) return <p>It runs inside the gateway.</p>;
  return (
    <div class="stack close plan">
      <span>{command ? "It runs this command on the gateway's machine:" : 'It connects to this address:'}</span>
      <Block label={command ? 'Command' : 'Address'} text={command ? commandLine(command) : (url ?? '')} />
    </div>
  );
}

function ConfirmSwitchOn({
  server,
  change,
  onCancel,
}: {
  server: string;
  change: Switching;
  onCancel: () => void;
}): VNode {
  const entry = useOperation('serverCommand', { server });
  return (
    <Confirm
      title={`Switch ${server} on?`}
      yes="Switch it on"
      action={change}
      onYes={entry.data && (() => change.start(true))}
      onCancel={onCancel}
    >
      <Loaded from={entry}>{(data) => <EntryCommand entry={data} />}</Loaded>
    </Confirm>
  );
}

/** The button goes in the page's head, and the outcome below it. */
export function useServerSwitch(
  name: string,
  server: ServerStatus | undefined,
): { button: VNode | false; outcome: VNode } {
  const [isAsking, setAsking] = useState(false);
  const change: Switching = useAction(async (_signal, enabled: boolean) => {
    const edit = await run('switch', { server: name, enabled });
    setAsking(false);
    return edit;
  });
  const isOff = server?.state === 'disabled';
  return {
    // An entry that is not trusted is disabled too, and only `gateway trust` changes that.
    button: server?.trusted === true && (
      <Button
        kind={isOff ? 'primary' : undefined}
        isBusy={change.isBusy}
        onClick={() => (isOff ? setAsking(true) : change.start(false))}
      >
        {isOff ? 'Switch on' : 'Switch off'}
      </Button>
    ),
    outcome: isAsking ? (
      <ConfirmSwitchOn server={name} change={change} onCancel={() => setAsking(false)} />
    ) : (
      <>
        <Failure error={change.error} />
        <EditOutcome edit={change.result} server={name} />
      </>
    ),
  };
}
