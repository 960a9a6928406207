import type { Json } from '../../../protocol/json.ts';
import { asJson, sliceWhole } from './text.ts';

/** Describes how a long text is laid out, so that a model can choose which part of it to read. */

const MAX_ENTRIES = 30;
const MAX_LABEL_LENGTH = 60;
const SHAPE_DEPTH = 3;

/** The labels are the server's text. Quoting them keeps them from passing for the gateway's own words. */
function label(text: string): string {
  return JSON.stringify(sliceWhole(text, MAX_LABEL_LENGTH));
}

function shapeOf(value: unknown, depth: number): string {
  if (typeof value !== 'object' || value === null) return value === null ? 'null' : typeof value;
  if (Array.isArray(value))
    return `[${value.length} items${value.length > 0 && depth > 0 ? ` like ${shapeOf(value[0], depth - 1)}` : ''}]`;
  const keys = Object.keys(value);
  if (depth === 0) return `{${keys.length} keys}`;
  const members = keys
    .slice(0, MAX_ENTRIES)
    .map((key) => `${label(key)}: ${shapeOf((value as Record<string, unknown>)[key], depth - 1)}`);
  return `{${members.join(', ')}${keys.length > MAX_ENTRIES ? `, and ${keys.length - MAX_ENTRIES} more keys` : ''}}`;
}

function jsonOutlines({ value }: Json): string[] {
  return Array.from({ length: SHAPE_DEPTH + 1 }, (_, less) => `JSON: ${shapeOf(value, SHAPE_DEPTH - less)}`);
}

function textOutlines(text: string): string[] {
  let count = 1;
  for (let at = text.indexOf('\n'); at >= 0 && at < text.length - 1; at = text.indexOf('\n', at + 1)) count++;
  const lines = count === 1 ? '1 line' : `${count} lines`;
  // Markdown headings, and the files of a diff.
  const headings = [...text.matchAll(/^(?:#{1,3} |diff --git ).{1,200}/gm)];
  const sampled = (most: number): string => {
    const step = Math.ceil(headings.length / most);
    const shown = headings.filter((_heading, at) => at % step === 0).map((one) => `${label(one[0])} at ${one.index}`);
    return `${lines}, ${headings.length} headings, ${step > 1 ? 'among them ' : ''}${shown.join(', ')}`;
  };
  return [...(headings.length > 0 ? [MAX_ENTRIES, 10, 3].map(sampled) : []), lines];
}

/** The most detailed outline that fits in this many bytes, or else the shortest. */
export function outlineOf(text: string, bytes: number): string {
  const json = asJson(text);
  const outlines = json ? jsonOutlines(json) : textOutlines(text);
  return outlines.find((outline) => Buffer.byteLength(outline) <= bytes) ?? (outlines.at(-1) as string);
}
