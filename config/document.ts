import { getNodeValue, type Node, parseTree, printParseErrorCode, visit } from 'jsonc-parser';
import { BrokenFile, MOST_PROBLEMS, type Place, type Problem, startOf } from './problems.ts';
import { positions } from './text-file.ts';

export type Path = readonly PropertyKey[];

/** A file of JSON with comments and trailing commas, whose top level is an object. */
export interface Document {
  file: string;
  value: Record<string, unknown>;
  /** Keys written twice in one object. Whoever reads the document decides how much that spoils. */
  duplicates: (Problem & { path: Path })[];
  /** Where a path is written, or else its nearest parent. */
  locate(path: Path): Place;
}

type Places = Map<PropertyKey, { offset: number; inside: Places | undefined }>;

const DEEPEST = 64;
/** Each takes hundreds of bytes to check, and a cloned repository's files are read before they are trusted. */
const MOST_VALUES = 250_000;

const FORGIVING = { allowTrailingComma: true, allowEmptyContent: true };

const SYNTAX: Record<string, string> = {
  InvalidSymbol: 'This is not JSON. Keys and text go in straight double quotes.',
  InvalidNumberFormat: 'This number is malformed.',
  PropertyNameExpected: 'A key in double quotes is expected here.',
  ValueExpected: 'A value is expected here.',
  ColonExpected: 'A ":" is expected here.',
  CommaExpected: 'A "," is missing before this.',
  CloseBraceExpected: 'A closing "}" is missing.',
  CloseBracketExpected: 'A closing "]" is missing.',
  EndOfFileExpected: 'The file goes on after its closing "}".',
  UnexpectedEndOfComment: 'This comment is never closed.',
  UnexpectedEndOfString: 'This text has no closing quote on its line.',
  InvalidUnicode: 'A backslash in this text starts no valid escape. Write each backslash of a path twice.',
  InvalidEscapeCharacter: 'A backslash in this text starts no valid escape. Write each backslash of a path twice.',
  InvalidCharacter: 'This text holds a tab or another control character. Write it as an escape, such as \\t.',
};

/** A Windows path such as "C:\temp\new" is valid JSON, for a text with a tab and a line break in it. */
const PATH_WITH_ESCAPE = /^"(?:[A-Za-z]:|\.\.?)(?=\\)(?:[^\\]|\\\\){0,4096}\\[bfnrt]/;

/** Spaces that come with text pasted from a web page, and the end mark that DOS tools append. */
export function withPlainSpacing(text: string): string {
  const stringCommentOrSpace =
    /"(?:[^"\\\r\n]+|\\.)*"?|\/\/.*|\/\*[^]*?(?:\*\/|$)|[\u00A0\u2000-\u200B\u202F\u3000\uFEFF\x1A]/g;
  return text.replace(stringCommentOrSpace, (found) => (found.length === 1 && found !== '"' ? ' ' : found));
}

/** The syntax tree, with the offsets of `text`. Absent if the text holds only comments. Messages never quote it. */
export function parseSyntax(text: string, file: string): Node | undefined {
  const failAt = (offset: number, message: string): never => {
    throw BrokenFile.at({ file, ...positions(text)(offset) }, message);
  };
  const plain = withPlainSpacing(text);
  if (/^\s*```/.test(plain))
    failAt(plain.indexOf('`'), 'The JSON is inside a Markdown code fence. Remove the ``` lines.');
  let depth = 0;
  let values = 0;
  const count = (offset: number): void => {
    if (++values > MOST_VALUES) failAt(offset, `The file holds more than ${MOST_VALUES} values.`);
  };
  const enter = (offset: number): void => {
    count(offset);
    if (++depth > DEEPEST) failAt(offset, `The file is nested deeper than ${DEEPEST} levels.`);
  };
  const leave = (): void => {
    depth--;
  };
  visit(
    plain,
    {
      onObjectBegin: enter,
      onArrayBegin: enter,
      onObjectEnd: leave,
      onArrayEnd: leave,
      onLiteralValue: (_value, offset) => count(offset),
      onError: (error, offset) => failAt(offset, SYNTAX[printParseErrorCode(error)] ?? 'This is not valid JSON.'),
    },
    FORGIVING,
  );

  const root = parseTree(plain, [], FORGIVING);
  if (root && root.type !== 'object') failAt(root.offset, 'The file must hold one object, in { }.');
  return root;
}

export function parseDocument(text: string, file: string): Document {
  // An editor that saves in place leaves the file empty for a moment, which must not read as "nothing is configured".
  if (text.trim() === '') throw BrokenFile.at(startOf(file), 'The file is empty. Write {} in it, or delete it.');
  const root = parseSyntax(text, file);
  const position = positions(text);
  const duplicates: Document['duplicates'] = [];

  const index = (node: Node, path: Path): Places | undefined => {
    if (node.type === 'string' && PATH_WITH_ESCAPE.test(text.slice(node.offset, node.offset + node.length))) {
      const message = 'A backslash in this path reads as an escape, such as \\t. Write each backslash of a path twice.';
      throw BrokenFile.at({ file, ...position(node.offset) }, message);
    }
    if (!node.children) return undefined;
    const places: Places = new Map();
    node.children.forEach((child, order) => {
      const [key, value] = node.type === 'object' ? (child.children ?? []) : [undefined, child];
      const step = key ? (key.value as string) : order;
      if (places.has(step)) {
        const message = `"${step}" is written twice here. Keep one.`;
        duplicates.push({ file, ...position(child.offset), message, path: [...path, step] });
        if (duplicates.length > MOST_PROBLEMS)
          throw BrokenFile.at(
            { file, ...position(child.offset) },
            `More than ${MOST_PROBLEMS} keys are written twice.`,
          );
      }
      places.set(step, { offset: child.offset, inside: value && index(value, [...path, step]) });
    });
    return places;
  };
  const top = root && index(root, []);

  const locate = (path: Path): Place => {
    let [places, offset] = [top, -1];
    for (const step of path) {
      const found = places?.get(step);
      [places, offset] = [found?.inside, found?.offset ?? offset];
    }
    return offset < 0 ? startOf(file) : { file, ...position(offset) };
  };
  return { file, value: root ? (getNodeValue(root) as Document['value']) : {}, duplicates, locate };
}
