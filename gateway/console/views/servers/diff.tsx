import { diffLines, diffWordsWithSpace } from 'diff';
import type { VNode } from 'preact';
import { useMemo } from 'preact/hooks';
import { jsonParts } from '../../format.ts';

interface Piece {
  value: string;
  added: boolean;
  removed: boolean;
}

/**
 * A server chooses the texts, so the time for a diff is limited. After that, the change is shown as a full replacement.
 */
const DIFF_OPTIONS = { timeout: 200 };

function replacement(before: string, after: string): Piece[] {
  return [
    { value: before, added: false, removed: true },
    { value: after, added: true, removed: false },
  ];
}

function Lines({ kind, pieces }: { kind: 'same' | 'added' | 'removed'; pieces: Piece[] }): VNode {
  const Mark = kind === 'added' ? 'ins' : 'del';
  return (
    <div class={kind}>
      <span class="sign" aria-hidden="true">
        {{ same: '', added: '+', removed: '−' }[kind]}
      </span>
      <span>{pieces.map(({ value, added, removed }) => (added || removed ? <Mark>{value}</Mark> : value))}</span>
    </div>
  );
}

/** Lines that replace others are compared again by word, since a paragraph is one long line. */
function compare(before: string, after: string): VNode[] {
  const pieces: Piece[] = diffLines(before, after, DIFF_OPTIONS) ?? replacement(before, after);
  return pieces.flatMap((piece, at) => {
    const next = pieces[at + 1];
    if (piece.added && pieces[at - 1]?.removed) return [];
    if (!piece.removed || !next?.added)
      return <Lines kind={piece.added ? 'added' : piece.removed ? 'removed' : 'same'} pieces={[piece]} />;
    const words = diffWordsWithSpace(piece.value, next.value, DIFF_OPTIONS) ?? [piece, next];
    return [
      <Lines kind="removed" pieces={words.filter(({ added }) => !added)} />,
      <Lines kind="added" pieces={words.filter(({ removed }) => !removed)} />,
    ];
  });
}

/** Each line of a long text gets a bar, so that it cannot pose as another part of the definition. */
function textOf(definition: unknown): string {
  if (definition === null) return '';
  const parts = jsonParts(JSON.stringify(definition)).map(({ text, isLines }) =>
    isLines ? `${`\n${text}`.replaceAll('\n', '\n    │ ')}\n` : text,
  );
  return `${parts.join('')}\n`;
}

export function Diff({ before, after }: { before: unknown; after: unknown }): VNode {
  const lines = useMemo(() => compare(textOf(before), textOf(after)), [before, after]);
  return <div class="diff">{lines}</div>;
}
