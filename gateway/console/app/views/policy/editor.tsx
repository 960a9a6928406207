import type { VNode } from 'preact';

interface EditorProps {
  label: string;
  text: string;
  onInput: (text: string) => void;
}

/** A text area with line numbers, since problems and rules are cited by line. Both scroll in one box. */
export function Editor({ label, text, onInput }: EditorProps): VNode {
  const lines = Math.max(text.split('\n').length, 16);
  return (
    <div class="editor">
      <pre aria-hidden="true">{Array.from({ length: lines }, (_unused, at) => at + 1).join('\n')}</pre>
      <textarea
        aria-label={label}
        rows={lines + 1}
        wrap="off"
        spellcheck={false}
        autoCapitalize="off"
        value={text}
        onInput={(event) => onInput(event.currentTarget.value)}
      />
    </div>
  );
}
