import { isRecord } from '../../protocol/json.ts';
import { asLines } from '../approvals/readable-arguments.ts';

/** Flattens a definition to one item per plain value, each with its path. */
function lines(value: unknown, path = ''): string[] {
  const entries = isRecord(value) || (Array.isArray(value) && value.some(isRecord)) ? Object.entries(value) : [];
  if (entries.length === 0) return [`${path}: ${asLines(JSON.stringify(value))}`];
  return entries.flatMap(([key, member]) =>
    lines(member, `${path}${path && '.'}${/^[\w$-]+$/.test(key) ? key : JSON.stringify(key)}`),
  );
}

function signed(sign: string, item: string): string {
  return `  ${sign} ${item.replaceAll('\n', `\n  ${sign} `)}`;
}

function difference(before: unknown, after: unknown): string[] {
  const [old, current] = [new Set(before === null ? [] : lines(before)), new Set(lines(after))];
  return [
    ...[...old].filter((line) => !current.has(line)).map((line) => signed('-', line)),
    ...[...current].filter((line) => !old.has(line)).map((line) => signed('+', line)),
  ];
}

/** How `review` and `upgrade` show one tool. `before` is null for a new tool, and `after` for a removed one. */
export function describeChange({
  tool,
  change,
  before,
  after,
}: Record<'tool' | 'change', string> & Record<'before' | 'after', unknown>): string {
  if (after === null) return `${JSON.stringify(tool)} is ${change}.\n`;
  return [`${JSON.stringify(tool)} is ${change}:`, ...difference(before, after), ''].join('\n');
}
