import * as z from 'zod';
import { issueSummary } from './list.ts';

const text = z.string().nullable();

export const diagnosisSchema = z.object({
  issue: issueSummary,
  workflow: z.object({ id: z.string(), version: z.int() }),
  in_state_seconds: z.int(),
  block: z.object({ kind: text, reason: text, from_state: text, ends_at: text }).nullable(),
  waiting_for: z.array(z.object({ repo: z.string(), number: z.int(), state: z.string() })),
  task: z.object({ type: z.string(), status: z.string(), attempts: z.int(), worker_id: text, error: text }).nullable(),
  history: z.array(z.object({ from: text, to: z.string(), actor: z.string(), reason: text, at: z.string() })),
  runs: z.array(
    z.object({
      station: z.string(),
      model: text,
      outcome: z.string(),
      error: text,
      cost_usd: z.number().nullable().describe('Null if it is unknown.'),
      duration_seconds: z.int(),
      started_at: z.string(),
    }),
  ),
  constraints: z.array(z.string()),
  unsent: z.array(z.object({ status: z.string(), error: text })).describe('Changes that GitHub has not taken.'),
  recommendations: z.array(z.string()),
});

export type Evidence = Omit<z.output<typeof diagnosisSchema>, 'recommendations'>;
