import { createScanner, type Node } from 'jsonc-parser';
import { parseSyntax, withPlainSpacing } from './document.ts';

/**
 * Adds and removes keys and list items in JSON with comments, touching nothing else. The parser's own `modify` reformats the
 * neighbours, and drops or moves the comments beside an edit.
 */

function propertyOf(object: Node | undefined, key: string): Node | undefined {
  if (object?.type !== 'object') return undefined;
  return object.children?.findLast((property) => property.children?.[0]?.value === key);
}

function nodeAt(root: Node | undefined, path: readonly string[]): Node | undefined {
  return path.reduce((node, key) => propertyOf(node, key)?.children?.[1], root);
}

function endOf(node: Node): number {
  return node.offset + node.length;
}

function commaAfter(text: string, node: Node): number | undefined {
  const scanner = createScanner(withPlainSpacing(text), true);
  scanner.setPosition(endOf(node));
  scanner.scan();
  return text[scanner.getTokenOffset()] === ',' ? scanner.getTokenOffset() : undefined;
}

function lineStart(text: string, offset: number): number {
  return Math.max(text.lastIndexOf('\n', offset - 1), text.lastIndexOf('\r', offset - 1)) + 1;
}

function indentAt(text: string, offset: number): string {
  return /^[ \t]*/.exec(text.slice(lineStart(text, offset), offset))?.[0] ?? '';
}

function splice(text: string, start: number, end: number, inserted = ''): string {
  return text.slice(0, start) + inserted + text.slice(end);
}

/** The source text of a value, comments included. `setKey` writes it unchanged. */
export class Verbatim {
  constructor(readonly text: string) {}
}

function newlineOf(text: string): string {
  return /\r\n|\r|\n/.exec(text)?.[0] ?? '\n';
}

function indentUnitOf(text: string): string {
  return /^[ \t]+(?=")/m.exec(text)?.[0] ?? '  ';
}

function append(text: string, parent: Node, print: (indent: string) => string): string {
  const newline = newlineOf(text);
  const last = parent.children?.at(-1);
  const outer = indentAt(text, parent.offset);
  const indent =
    last && lineStart(text, last.offset) > parent.offset ? indentAt(text, last.offset) : outer + indentUnitOf(text);
  const hasTrailingComma = last !== undefined && commaAfter(text, last) !== undefined;
  const closing = endOf(parent) - 1;
  const added = `${newline}${indent}${print(indent)}${hasTrailingComma ? ',' : ''}`;
  const edited = splice(text, text.slice(0, closing).trimEnd().length, closing, added + newline + outer);
  return last && !hasTrailingComma ? splice(edited, endOf(last), endOf(last), ',') : edited;
}

function removeChild(text: string, parent: Node, child: Node): string {
  const comma = commaAfter(text, child);
  let edited = comma === undefined ? text : splice(text, comma, comma + 1);
  const start = lineStart(edited, child.offset);
  const restOfLine = /^[ \t]*(?:\r\n|\r|\n)/.exec(edited.slice(endOf(child)))?.[0];
  edited =
    restOfLine !== undefined && edited.slice(start, child.offset).trim() === ''
      ? splice(edited, start, endOf(child) + restOfLine.length)
      : splice(edited, child.offset, endOf(child));

  const previous = parent.children?.[parent.children.indexOf(child) - 1];
  const dangling = comma === undefined && previous ? commaAfter(text, previous) : undefined;
  return dangling === undefined ? edited : splice(edited, dangling, dangling + 1);
}

/** Returns the source text of the value at a path. */
export function writtenAt(text: string, file: string, path: readonly string[]): string | undefined {
  const node = nodeAt(parseSyntax(text, file), path);
  return node && text.slice(node.offset, endOf(node));
}

/** Sets the value at a path, creating the objects that lead to it. */
export function setKey(source: string, file: string, path: readonly string[], value: unknown): string {
  const newline = newlineOf(source);
  const text = parseSyntax(source, file) ? source : `${source.trimEnd()}${source.trim() && newline}{}${newline}`;
  const root = parseSyntax(text, file) as Node;
  const print = (indent: string): string =>
    value instanceof Verbatim
      ? value.text
      : JSON.stringify(value, null, indentUnitOf(text)).replaceAll('\n', newline + indent);

  const existing = nodeAt(root, path);
  if (existing) return splice(text, existing.offset, endOf(existing), print(indentAt(text, existing.offset)));
  const parent = nodeAt(root, path.slice(0, -1));
  if (parent?.type !== 'object') return setKey(setKey(text, file, path.slice(0, -1), {}), file, path, value);
  return append(text, parent, (indent) => `${JSON.stringify(path.at(-1))}: ${print(indent)}`);
}

/** Removes the key at a path, including any duplicates of it. Comments around the key stay. */
export function removeKey(text: string, file: string, path: readonly string[]): string {
  const parent = nodeAt(parseSyntax(text, file), path.slice(0, -1));
  const property = propertyOf(parent, path.at(-1) as string);
  return parent && property ? removeKey(removeChild(text, parent, property), file, path) : text;
}

/** JSON on one line, with the spaces that a person would write. */
export function oneLine(value: unknown): string {
  return JSON.stringify(value, null, 1)
    .replace(/(?<=\[)\n *|\n *(?=\])/g, '')
    .replace(/\n */g, ' ');
}

/** Adds an item, on one line, to the list at a path, at either end or at an index. The list is created if there is none. */
export function addItem(
  text: string,
  file: string,
  path: readonly string[],
  value: unknown,
  where: 'first' | 'last' | number,
): string {
  const list = nodeAt(parseSyntax(text, file), path);
  if (list?.type !== 'array') return addItem(setKey(text, file, path, []), file, path, value, where);
  const line = oneLine(value);
  const items = list.children ?? [];
  const index = typeof where === 'number' ? where : { first: 0, last: items.length }[where];
  const [previous, next] = [items[index - 1], items[index]];
  if (!next) return append(text, list, () => line);
  // Insert right after the bracket or the previous item's line, so that each comment stays with its own item.
  const start = (previous ? (commaAfter(text, previous) as number) : list.offset) + 1;
  if (lineStart(text, next.offset) <= start) return splice(text, start, start, previous ? ` ${line},` : `${line}, `);
  const at = start + ((previous && /^[ \t]*\/\/.*/.exec(text.slice(start))?.[0].length) ?? 0);
  return splice(text, at, at, `${newlineOf(text)}${indentAt(text, next.offset)}${line},`);
}

export function removeItem(text: string, file: string, path: readonly string[], index: number): string {
  const list = nodeAt(parseSyntax(text, file), path);
  const item = list?.type === 'array' ? list.children?.[index] : undefined;
  return list && item ? removeChild(text, list, item) : text;
}
