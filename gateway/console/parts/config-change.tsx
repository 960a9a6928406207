import type { ComponentChildren, VNode } from 'preact';
import { Message, Notice } from './notice.tsx';
import { Copyable } from './text.tsx';

interface ReadOnlyProps {
  file: string;
  snippet: string;
  /** Says where in the file the snippet goes. */
  children: ComponentChildren;
}

export function ReadOnly({ file, snippet, children }: ReadOnlyProps): VNode {
  return (
    <Notice tone="warning">
      <div class="stack close">
        <strong>The config is read-only, so it was not changed</strong>
        <p>
          Edit <span class="mono">{file}</span> where it is kept. {children}
        </p>
        <Copyable label="Snippet" text={snippet} />
      </div>
    </Notice>
  );
}

export interface ConfigEdit {
  file: string;
  outcome: 'changed' | 'unchanged' | 'read-only';
  snippet: string | null;
  notes?: string[];
}

/** What a person must still know after an edit of a server's entry. The page itself shows one that simply worked. */
export function EditOutcome({ edit, server }: { edit: ConfigEdit | undefined; server: string }): VNode | null {
  if (!edit) return null;
  const { file, outcome, snippet, notes = [] } = edit;
  return (
    <>
      {outcome === 'read-only' && (
        <ReadOnly file={file} snippet={snippet ?? ''}>
          Merge this into the entry of {server}:
        </ReadOnly>
      )}
      {notes.map((note) => (
        <Notice key={note} tone="warning">
          <Message text={note} />
        </Notice>
      ))}
    </>
  );
}
