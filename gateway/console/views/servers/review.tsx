import type { VNode } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import { run } from '../../api/operations.ts';
import { counted } from '../../format.ts';
import { Button } from '../../parts/controls.tsx';
import { Panel } from '../../parts/layout.tsx';
import { Failure } from '../../parts/notice.tsx';
import { useAction } from '../../state/action.ts';
import { ToolChanges } from './tool-changes.tsx';

const MAX_NAMES_SHOWN = 10;

/**
 * The changes are read only on request, because that starts the server, and because the person must accept exactly what
 * they saw.
 */
export function Review({ server, tools }: { server: string; tools: string[] }): VNode {
  const review = useAction((_signal, accept?: string) => run('review', { server, accept }));
  const shown = review.result?.accepted === false ? review.result : undefined;
  // The same button now accepts, so move the focus away before a second key press can trigger it.
  const changes = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    if (shown) changes.current?.focus();
  }, [shown]);
  return (
    <Panel title="Changed tools">
      <div ref={changes} class="padded stack" tabIndex={-1}>
        {shown && <ToolChanges of={shown.changes} />}
        <div class="row">
          <span class="grows">
            {shown ? (
              'Agents follow what a description says. Accept it only if you would have written it.'
            ) : (
              <>
                Since the last review: <span class="mono">{tools.slice(0, MAX_NAMES_SHOWN).join(', ')}</span>
                {tools.length > MAX_NAMES_SHOWN && ` and ${tools.length - MAX_NAMES_SHOWN} more`}
              </>
            )}
          </span>
          <Button kind="primary" isBusy={review.isBusy} onClick={() => review.start(shown?.digest)}>
            {shown ? `Accept ${counted(shown.changes.length, 'change')}` : 'Review changes'}
          </Button>
        </div>
        <Failure error={review.error} />
      </div>
    </Panel>
  );
}
