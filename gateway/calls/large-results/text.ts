import { isDeepStrictEqual } from 'node:util';
import { Json } from '../../../protocol/json.ts';

/** A tool's result as one text, which is what `read_result` pages through. */

export interface ResultText {
  text: string;
  /** The blocks that are not text, such as images. */
  attachments: Json[];
}

/** The size of a text inside a JSON message. */
export function encodedSize(text: string): number {
  return Buffer.byteLength(JSON.stringify(text));
}

/** Cuts at `end`, or just before it if that would split a surrogate pair. */
export function sliceWhole(text: string, end: number): string {
  return text.slice(0, (text.codePointAt(end - 1) ?? 0) > 0xffff ? end - 1 : end);
}

/** The longest start of a text that takes at most this many bytes inside a JSON message. */
export function startWithin(text: string, bytes: number): string {
  let [fits, tooLong] = [0, Math.min(text.length, bytes) + 1];
  while (tooLong - fits > 1) {
    const middle = (fits + tooLong) >> 1;
    if (encodedSize(sliceWhole(text, middle)) <= bytes) fits = middle;
    else tooLong = middle;
  }
  return sliceWhole(text, fits);
}

export function asJson(text: string): Json | undefined {
  if (!/^\s*[[{]/.test(text)) return undefined;
  try {
    return new Json(text.trim(), JSON.parse(text));
  } catch {
    return undefined;
  }
}

function textOfBlock(block: Json): string | undefined {
  if (block.string('type') === 'text') return block.string('text');
  if (block.string('type') === 'resource_link') return block.text;
  const resource = block.object('resource');
  const text = resource?.string('text');
  return text === undefined ? undefined : `[${resource?.string('uri')}]\n${text}`;
}

/** Most servers send the same data twice: as structured content, and as text for clients that do not read that. */
function repeats(structured: Json, texts: string[]): boolean {
  const [only, other] = structured.members.values();
  const forms = only && !other ? [structured, only] : [structured];
  return forms.some((form) =>
    texts.some(
      (text) => text === form.text || text === form.value || isDeepStrictEqual(asJson(text)?.value, form.value),
    ),
  );
}

export function resultText(blocks: Json[], structured: Json | undefined): ResultText {
  const texts: string[] = [];
  const attachments: Json[] = [];
  for (const block of blocks) {
    const text = textOfBlock(block);
    if (text === undefined) attachments.push(block);
    else texts.push(text);
  }
  if (structured && !repeats(structured, texts)) texts.push(structured.text);
  return { text: texts.join('\n'), attachments };
}
