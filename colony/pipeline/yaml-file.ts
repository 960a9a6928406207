import { isMap, isNode, isScalar, LineCounter, parseDocument } from 'yaml';
import type { Document, Path } from '../../config/document.ts';
import { BrokenFile, type Place, startOf } from '../../config/problems.ts';
import { readTextFile } from '../../config/text-file.ts';
import { isRecord } from '../../protocol/json.ts';
import { errorText, UserError } from '../../system/error-text.ts';

/** YAML as the same kind of document as the gateway's own files, so that faults are placed and worded alike. */
export function parseYaml(source: string, file: string): Document {
  const lineCounter = new LineCounter();
  const text = source.replace(/\r\n?/g, '\n').replace(/^[ \u00A0]+/gm, (indent) => ' '.repeat(indent.length));
  const parsed = parseDocument(text, { lineCounter, prettyErrors: false, merge: true });
  const placeOf = (offset: number): Place => {
    const { line, col } = lineCounter.linePos(offset);
    return { file, line, column: col };
  };
  const [error] = parsed.errors;
  // The parser's own message may quote the text, which may be a password.
  if (error)
    throw BrokenFile.at(
      placeOf(error.pos[0]),
      `This is not valid YAML (${error.code.toLowerCase().replaceAll('_', ' ')}).`,
    );
  let value: unknown;
  try {
    value = parsed.toJS() ?? {};
  } catch (cause) {
    throw BrokenFile.at(startOf(file), `This is not valid YAML: ${errorText(cause)}.`);
  }
  if (!isRecord(value)) throw BrokenFile.at(startOf(file), 'The file must be a mapping of keys to values.');

  const locate = (path: Path): Place => {
    if (path.length === 0) return startOf(file);
    const parent: unknown = parsed.getIn(path.slice(0, -1), true);
    const node: unknown = isMap(parent)
      ? parent.items.find(({ key }) => isScalar(key) && key.value === path.at(-1))?.key
      : parsed.getIn(path, true);
    return isNode(node) && node.range ? placeOf(node.range[0]) : locate(path.slice(0, -1));
  };
  return { file, value, duplicates: [], locate };
}

export function readYaml(file: string): Document {
  const text = readTextFile(file)?.text;
  if (text === undefined) throw new UserError(`${file} does not exist.`);
  return parseYaml(text, file);
}
