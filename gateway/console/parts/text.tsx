import type { ComponentChildren, VNode } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import { counted, type JsonPart, jsonParts } from '../format.ts';
import { Button } from './controls.tsx';

/** Rendering megabytes at once would freeze the tab. */
const INITIAL_LENGTH = 100_000;

function LongText({ label, parts, isProse }: { label: string; parts: JsonPart[]; isProse?: boolean }): VNode {
  const [shown, setShown] = useState(INITIAL_LENGTH);
  let length = 0;
  const content = parts.map(({ text, isLines }) => {
    const visible = text.slice(0, Math.max(0, shown - length));
    length += text.length;
    return isLines && visible ? <span class="text-lines">{visible}</span> : visible;
  });
  return (
    <>
      <pre class={isProse ? 'prose' : 'block'} role="group" aria-label={label} tabIndex={0}>
        {content}
      </pre>
      {length > shown && (
        <div>
          <Button onClick={() => setShown(shown * 2)}>Show more of {counted(length, 'character')}</Button>
        </div>
      )}
    </>
  );
}

/** Text that someone else wrote, of any length. */
export function Block({ text, ...rest }: { label: string; text: string; isProse?: boolean }): VNode {
  return <LongText parts={[{ text, isLines: false }]} {...rest} />;
}

/** A text with several lines is set off by a bar, so that none of its lines can pose as another value. */
export function JsonBlock({ label, json }: { label: string; json: string }): VNode {
  return <LongText label={label} parts={useMemo(() => jsonParts(json), [json])} />;
}

/** A page on plain HTTP from another machine has no clipboard, but one click selects the text. */
export function Copyable({ label, text }: { label: string; text: string }): VNode {
  const [isCopied, setCopied] = useState(false);
  return (
    <div class="copyable">
      <Block label={label} text={text} />
      {isSecureContext && (
        <Button onClick={() => void navigator.clipboard.writeText(text).then(() => setCopied(true))}>
          {isCopied ? 'Copied' : 'Copy'}
        </Button>
      )}
    </div>
  );
}

/** These addresses come from third parties, so only an http or https address becomes a link. */
export function ExternalLink({ to, ...rest }: { to: string; class?: string; children: ComponentChildren }): VNode {
  if (!/^https?:\/\//i.test(to)) return <code>{to}</code>;
  return <a href={to} target="_blank" rel="noopener noreferrer" {...rest} />;
}
