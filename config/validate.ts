import type * as z from 'zod';
import { check } from '../system/check.ts';
import type { Document, Path } from './document.ts';
import type { Problem } from './problems.ts';

export interface Validated<T> {
  /** Absent if there are errors. Unknown keys alone leave it usable. */
  value: T | undefined;
  errors: Problem[];
  unknownKeys: Problem[];
}

const KINDS: Record<string, string> = {
  string: 'text in quotes',
  array: 'a list in [ ]',
  object: 'an object in { }',
  record: 'an object in { }',
  boolean: 'true or false',
  number: 'a number',
  int: 'a whole number',
};

/** Says what is expected and never what was found, which may be a secret. */
function wording(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.code === 'invalid_type') {
    return `${issue.input === undefined ? 'is missing, and ' : ''}must be ${KINDS[issue.expected] ?? issue.expected}`;
  }
  if (issue.code === 'invalid_value') return `must be ${issue.values.map((one) => JSON.stringify(one)).join(' or ')}`;
  if (issue.code === 'too_big') return `must be at most ${issue.maximum}`;
  if (issue.code !== 'too_small') return undefined;
  return issue.origin === 'number' ? `must be at least ${issue.minimum}` : 'must not be empty';
}

function spell(path: Path): string {
  return path.map((step, at) => (typeof step === 'number' ? `[${step}]` : `${at ? '.' : ''}${String(step)}`)).join('');
}

function at(value: unknown, path: Path): unknown {
  return path.reduce((parent, step) => (parent as Record<PropertyKey, unknown> | undefined)?.[step], value);
}

/** Checks the part of a document at `base`, and places each fault on its line. */
export function validate<T>(schema: z.ZodType<T>, document: Document, base: Path = []): Validated<T> {
  const input = structuredClone(at(document.value, base));
  const first = check(schema, input, { error: wording });
  const errors: Problem[] = [];
  const unknownKeys: Problem[] = [];
  for (const issue of first.error?.issues ?? []) {
    if (issue.code !== 'unrecognized_keys') continue;
    for (const key of issue.keys) {
      const path = [...base, ...issue.path, key];
      unknownKeys.push({ ...document.locate(path), message: `"${spell(path)}" is not a known key.` });
      delete (at(input, issue.path) as Record<string, unknown>)[key];
    }
  }
  const result = unknownKeys.length > 0 ? check(schema, input, { error: wording }) : first;
  for (const issue of result.error?.issues ?? []) {
    const path = [...base, ...issue.path];
    const reason = issue.code === 'invalid_key' ? issue.issues[0]?.message : issue.message;
    const subject = path.length > 0 ? `"${spell(path)}"` : 'The file';
    errors.push({ ...document.locate(path), message: `${subject} ${reason}.` });
  }
  return { value: result.data, errors, unknownKeys };
}
