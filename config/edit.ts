import { createScanner, type Node } from 'jsonc-parser';
import { parseSyntax, withPlainSpacing } from './document.ts';

/**
 * Adds and removes keys in JSON with comments, touching nothing else. The parser's own `modify` reformats the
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

/** Sets the value at a path, creating the objects that lead to it. */
export function setKey(source: string, file: string, path: readonly string[], value: unknown): string {
  const newline = /\r\n|\r|\n/.exec(source)?.[0] ?? '\n';
  const text = parseSyntax(source, file) ? source : `${source.trimEnd()}${source.trim() && newline}{}${newline}`;
  const root = parseSyntax(text, file) as Node;
  const unit = /^[ \t]+(?=")/m.exec(text)?.[0] ?? '  ';
  const print = (indent: string): string => JSON.stringify(value, null, unit).replaceAll('\n', newline + indent);

  const existing = nodeAt(root, path);
  if (existing) return splice(text, existing.offset, endOf(existing), print(indentAt(text, existing.offset)));
  const key = path.at(-1) as string;
  const parent = nodeAt(root, path.slice(0, -1));
  if (parent?.type !== 'object') return setKey(text, file, path.slice(0, -1), { [key]: value });

  const last = parent.children?.at(-1);
  const outer = indentAt(text, parent.offset);
  const indent = last && lineStart(text, last.offset) > parent.offset ? indentAt(text, last.offset) : outer + unit;
  const hasTrailingComma = last !== undefined && commaAfter(text, last) !== undefined;
  const closing = endOf(parent) - 1;
  const added = `${newline}${indent}${JSON.stringify(key)}: ${print(indent)}${hasTrailingComma ? ',' : ''}`;
  const edited = splice(text, text.slice(0, closing).trimEnd().length, closing, added + newline + outer);
  return last && !hasTrailingComma ? splice(edited, endOf(last), endOf(last), ',') : edited;
}

/** Removes the key at a path, each time it is written. Comments around it stay. */
export function removeKey(text: string, file: string, path: readonly string[]): string {
  const parent = nodeAt(parseSyntax(text, file), path.slice(0, -1));
  const property = propertyOf(parent, path.at(-1) as string);
  if (!parent?.children || !property) return text;

  const comma = commaAfter(text, property);
  let edited = comma === undefined ? text : splice(text, comma, comma + 1);
  const start = lineStart(edited, property.offset);
  const restOfLine = /^[ \t]*(?:\r\n|\r|\n)/.exec(edited.slice(endOf(property)))?.[0];
  edited =
    restOfLine !== undefined && edited.slice(start, property.offset).trim() === ''
      ? splice(edited, start, endOf(property) + restOfLine.length)
      : splice(edited, property.offset, endOf(property));

  const previous = parent.children[parent.children.indexOf(property) - 1];
  const dangling = comma === undefined && previous ? commaAfter(text, previous) : undefined;
  return removeKey(dangling === undefined ? edited : splice(edited, dangling, dangling + 1), file, path);
}
