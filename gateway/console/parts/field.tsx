import type { ComponentChildren, VNode } from 'preact';
import { useId } from 'preact/hooks';

interface ControlProps {
  id: string;
  'aria-invalid': boolean;
  'aria-describedby': string;
}

interface FieldProps {
  label: string;
  hint?: ComponentChildren;
  /** It takes the place of the hint. */
  problem?: string | undefined;
  children: (props: ControlProps) => VNode;
}

/** A form's control, with its label and a hint below it. */
export function Field({ label, hint, problem, children }: FieldProps): VNode {
  const id = useId();
  return (
    <div class="field">
      <label for={id}>{label}</label>
      {children({ id, 'aria-invalid': problem !== undefined, 'aria-describedby': `${id}-hint` })}
      <span id={`${id}-hint`} class={problem ? 'hint bad' : 'hint'}>
        {problem ?? hint}
      </span>
    </div>
  );
}

interface OptionProps {
  type: 'radio' | 'checkbox';
  name: string;
  value?: string;
  label: string;
  hint?: string;
  checked?: boolean;
  defaultChecked?: boolean;
  onChange?: () => void;
}

export function Option({ label, hint, ...input }: OptionProps): VNode {
  return (
    <label class="option">
      <input {...input} />
      <span>
        {label} <span class="hint">{hint}</span>
      </span>
    </label>
  );
}
