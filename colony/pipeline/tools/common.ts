import * as z from 'zod';
import { UserError } from '../../../system/error-text.ts';
import type { Colony } from '../colony.ts';
import { repoName } from '../config.ts';

/** The store is opened by the first call, so that listing the tools needs none. */
export type Open = () => Promise<Colony>;

export const inRepo = {
  repo: repoName.describe('The repository, as owner/name.'),
  tenant_id: z.string().optional().describe('Needed only when several tenants have this repository.'),
};

export const positive = z.int().min(1);

export const READS = { readOnlyHint: true, openWorldHint: false };

export function required<T>(value: T | undefined, name: string, purpose: string): T {
  if (value === undefined) throw new UserError(`${purpose} needs "${name}".`);
  return value;
}
