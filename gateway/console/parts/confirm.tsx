import type { ComponentChildren, VNode } from 'preact';
import { useId, useLayoutEffect, useRef } from 'preact/hooks';
import { Button } from './controls.tsx';
import { Failure } from './notice.tsx';

interface ConfirmProps {
  title: string;
  /** The text of the button that goes on. */
  yes: string;
  isDangerous?: boolean;
  action: { isBusy: boolean; error?: Error };
  /** Absent while there is nothing to agree to yet. */
  onYes: (() => void) | undefined;
  onCancel: () => void;
  children: ComponentChildren;
}

/** Asks before a change that runs something new, or that cannot be undone. Cancel has the focus. */
export function Confirm({ title, yes, isDangerous, action, onYes, onCancel, children }: ConfirmProps): VNode {
  const id = useId();
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const shown = dialog.current;
    shown?.showModal();
    shown?.querySelector<HTMLElement>('.choices button')?.focus();
    // Closing it gives the focus back to the button that opened it.
    return () => shown?.close();
  }, []);
  return (
    <dialog ref={dialog} class="panel" aria-labelledby={id} onCancel={onCancel}>
      <div class="padded stack">
        <h2 id={id}>{title}</h2>
        {children}
        <Failure error={action.error} />
        <div class="row choices">
          <Button onClick={onCancel}>Cancel</Button>
          <Button kind={isDangerous ? 'danger' : 'primary'} isBusy={action.isBusy || !onYes} onClick={() => onYes?.()}>
            {yes}
          </Button>
        </div>
      </div>
    </dialog>
  );
}
