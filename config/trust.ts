import * as z from 'zod';
import { writeAtomically } from '../system/atomic-write.ts';
import { parseDocument } from './document.ts';
import { BrokenFile } from './problems.ts';
import { readTextFile } from './text-file.ts';
import { validate } from './validate.ts';

const VERSION = 1;

const trustSchema = z.object({
  version: z.literal(VERSION, 'is from a newer colony-gateway. Upgrade this one'),
  projects: z.record(z.string(), z.record(z.string(), z.string())),
});

/** One thing in a project that a person can trust: `server:<name>`, `lock:<name>` or `policy`, with the digest of its content. */
export interface Trustable {
  root: string;
  item: string;
  digest: string;
}

export type TrustRecord = z.output<typeof trustSchema>['projects'];

export function parseTrust(text: string, file: string): TrustRecord {
  const { value, errors } = validate(trustSchema, parseDocument(text, file));
  if (!value) throw new BrokenFile(errors);
  return value.projects;
}

export function readTrust(file: string): TrustRecord {
  const text = readTextFile(file)?.text;
  return text === undefined ? {} : parseTrust(text, file);
}

export function isTrusted(record: TrustRecord | undefined, { root, item, digest }: Trustable): boolean {
  return record?.[root]?.[item] === digest;
}

/** The caller must hold the lock on config edits. */
export async function grantTrust(file: string, granted: Trustable[]): Promise<void> {
  const projects = readTrust(file);
  for (const { root, item, digest } of granted) projects[root] = { ...projects[root], [item]: digest };
  await writeAtomically(file, `${JSON.stringify({ version: VERSION, projects }, null, 2)}\n`);
}
