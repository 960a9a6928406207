import type { VNode } from 'preact';
import { useLayoutEffect } from 'preact/hooks';
import { type OperationOutput, run } from '../../api/operations.ts';
import { counted } from '../../format.ts';
import { ReadOnly } from '../../parts/config-change.tsx';
import { Panel } from '../../parts/layout.tsx';
import { Failure, Message, Notice } from '../../parts/notice.tsx';
import { useAction } from '../../state/action.ts';
import { href } from '../../state/route.ts';
import { InstallProgress } from '../packages/install-progress.tsx';

type Addition = OperationOutput<'registryAdd'>;

function Attempt({
  server,
  attempt: { state, error, tools },
}: {
  server: string;
  attempt: OperationOutput<'tryServer'>;
}): VNode {
  if (state === 'works') {
    return (
      <Notice tone="good">
        It works, and offers <a href={href(['tools'], { server })}>{counted(tools.length, 'tool')}</a>.
      </Notice>
    );
  }
  if (state === 'needs-auth') return <Notice tone="warning">It needs a sign-in. Open its page to authorize it.</Notice>;
  if (state === 'starting')
    return <Notice tone="warning">It has not answered yet. Its page shows what it prints.</Notice>;
  return (
    <Notice tone="bad">
      <strong>It did not start</strong>
      <Message text={error ?? ''} />
    </Notice>
  );
}

function FirstStart({ addition: { name: server, file } }: { addition: Addition }): VNode {
  const attempt = useAction((signal) => run('tryServer', { server }, { signal }));
  useLayoutEffect(() => attempt.start(), []);
  return (
    <Panel title={`Added ${server}`}>
      <div class="padded stack">
        <p>
          Its entry is in <span class="mono">{file}</span>.
        </p>
        {attempt.isBusy && <InstallProgress server={server}>Starting it…</InstallProgress>}
        <Failure error={attempt.error} />
        {attempt.result && <Attempt server={server} attempt={attempt.result} />}
        <div>
          <a class="button primary" href={href(['servers', server])}>
            Open {server}
          </a>
        </div>
      </div>
    </Panel>
  );
}

export function Added({ addition }: { addition: Addition }): VNode {
  const { file, snippet, secrets } = addition;
  if (snippet === null) return <FirstStart addition={addition} />;
  return (
    <ReadOnly file={file} snippet={snippet}>
      {secrets.length > 0 && 'Its secrets are in the vault already. '}Put this under "servers" there:
    </ReadOnly>
  );
}
