import type { ComponentChildren, VNode } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import { Icon } from './icon.tsx';

interface ButtonProps {
  kind?: 'primary' | 'danger';
  /** A busy button keeps the focus, which a disabled button would lose. */
  isBusy?: boolean;
  /** The id of a text that explains it. */
  describedBy?: string;
  /** Without it, the button submits its form. */
  onClick?: () => void;
  children: ComponentChildren;
}

export function Button({ kind, isBusy, describedBy, onClick, children }: ButtonProps): VNode {
  return (
    <button
      type={onClick ? 'button' : 'submit'}
      class={`button ${kind ?? ''}`}
      aria-disabled={isBusy}
      aria-describedby={describedBy}
      onClick={onClick}
    >
      {children}
    </button>
  );
}

interface SwitchProps {
  label: string;
  isOn: boolean;
  onChange: (isOn: boolean) => void;
}

export function Switch({ label, isOn, onChange }: SwitchProps): VNode {
  return (
    <button
      type="button"
      class="switch"
      role="switch"
      aria-label={label}
      aria-checked={isOn}
      onClick={() => onChange(!isOn)}
    />
  );
}

interface FormProps {
  class?: string;
  onSubmit: (fields: Record<string, string>) => void;
  children: ComponentChildren;
}

export function Form({ onSubmit, ...rest }: FormProps): VNode {
  return (
    <form
      {...rest}
      onSubmit={(event) => {
        event.preventDefault();
        onSubmit(Object.fromEntries(new FormData(event.currentTarget)) as Record<string, string>);
      }}
    />
  );
}

export interface SelectOption {
  value: string | undefined;
  label: string;
}

interface SelectProps {
  label: string;
  value: string | undefined;
  choices: SelectOption[];
  onChange: (value: string | undefined) => void;
}

/** A choice for "all", followed by one for each name or label. */
export function choicesOf(
  all: string,
  each: string[] | Record<string, readonly [string, ...unknown[]]>,
): SelectOption[] {
  const listed = Array.isArray(each)
    ? each.map((value) => ({ value, label: value }))
    : Object.entries(each).map(([value, [label]]) => ({ value, label }));
  return [{ value: undefined, label: all }, ...listed];
}

/** A value from the URL is offered even if the gateway no longer knows it, so that it can be seen and cleared. */
export function Select({ label, value, choices, onChange }: SelectProps): VNode {
  const all = choices.some((choice) => choice.value === value) ? choices : [...choices, { value, label: value ?? '' }];
  return (
    <select aria-label={label} onChange={(event) => onChange(all[event.currentTarget.selectedIndex]?.value)}>
      {all.map((choice) => (
        <option key={String(choice.value)} selected={choice.value === value}>
          {choice.label}
        </option>
      ))}
    </select>
  );
}

interface SearchProps {
  label: string;
  value: string | undefined;
  onChange: (value: string | undefined) => void;
}

/** A page has one search field, and the slash key focuses it. */
export function Search({ label, value = '', onChange }: SearchProps): VNode {
  const input = useRef<HTMLInputElement>(null);
  useEffect(() => {
    const onKey = (event: KeyboardEvent): void => {
      if (event.key !== '/' || event.metaKey || (event.target as Element).matches('input, textarea, select')) return;
      event.preventDefault();
      input.current?.select();
    };
    addEventListener('keydown', onKey);
    return () => removeEventListener('keydown', onKey);
  }, []);
  return (
    <div class="search">
      <Icon name="search" />
      <input
        ref={input}
        type="search"
        aria-label={label}
        aria-keyshortcuts="/"
        placeholder={label}
        maxLength={500}
        value={value}
        onInput={(event) => onChange(event.currentTarget.value || undefined)}
      />
      <kbd aria-hidden="true">/</kbd>
    </div>
  );
}

interface PagerProps {
  /** `previous` is false on the first page, and `next` on the last. */
  previous: (() => void) | false;
  next: (() => void) | false;
  children?: ComponentChildren;
}

export function Pager({ previous, next, children }: PagerProps): VNode | null {
  if (!previous && !next && !children) return null;
  return (
    <div class="panel-foot">
      <span role="status">{children}</span>
      {(previous || next) && (
        <div class="row">
          <Button isBusy={!previous} onClick={() => previous && previous()}>
            Previous
          </Button>
          <Button isBusy={!next} onClick={() => next && next()}>
            Next
          </Button>
        </div>
      )}
    </div>
  );
}
