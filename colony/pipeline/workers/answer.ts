import * as z from 'zod';
import { UserError } from '../../../system/error-text.ts';
import { storable } from '../../text.ts';
import { COMPLEXITIES } from '../store/schema.ts';

/** What an agent answers with. */

export const OUTCOMES = {
  analyze: ['ready', 'unclear', 'too_large'],
  plan: ['decomposed', 'ready', 'unclear'],
  develop: ['developed', 'unclear'],
  review: ['approved', 'changes_requested', 'escalated'],
  retrospect: ['done'],
} as const;

export type AgentStation = keyof typeof OUTCOMES;

/** Outcomes at any station, for a limit of the model's provider or of the tier. */
export const LIMITS = ['rate_limited', 'quota', 'budget', 'turns'] as const;

export type Limit = (typeof LIMITS)[number];

const short = z.string().min(1).max(300);
const long = z.string().max(20_000);
const share = z.number().min(0).max(1);

const finding = z.object({
  category: short,
  severity: short,
  title: short,
  detail: long.default(''),
  file: short.optional(),
  line: z.int().optional(),
});

const lesson = z.object({
  kind: short.describe('architecture, invariant, failure_pattern or design_decision'),
  title: short,
  body: long,
  scope_kind: short.default('repo').describe('repo, package, path, file or symbol'),
  scope_ref: short.optional(),
  tags: z.array(short).max(20).default([]),
  confidence: share.default(0.5),
});

const task = z.object({
  key: short,
  title: short,
  body: long.optional(),
  dependsOn: z.array(short).optional(),
  needsHuman: z.boolean().optional(),
});

const answerSchema = z.object({
  outcome: z.string(),
  summary: long.default(''),
  cost_usd: z.number().min(0).optional(),
  complexity: z.enum(COMPLEXITIES).optional(),
  confidence: share.optional(),
  tasks: z.array(task).max(100).optional(),
  findings: z.array(finding).max(100).default([]),
  learned: z.array(lesson).max(20).default([]),
  constraints: z
    .array(z.object({ number: z.int(), kept: z.boolean(), note: long.optional() }))
    .max(100)
    .default([])
    .describe('For the standing constraints, by number.'),
  resets_at: z.iso.datetime({ offset: true }).optional(),
});

export type Answer = z.output<typeof answerSchema>;

function schemaAt(station: AgentStation): z.ZodType<Answer> {
  return answerSchema.extend({ outcome: z.enum([...OUTCOMES[station], 'failed', ...LIMITS]) });
}

export function jsonSchemaAt(station: AgentStation): string {
  const { $schema: _dialect, ...schema } = z.toJSONSchema(schemaAt(station), { io: 'input' });
  return JSON.stringify(schema);
}

/**
 * Parses the JSON object at the end of the output. Models put prose or a code fence around it, and write null for
 * "absent".
 */
export function lastObjectIn(output: string): unknown {
  const text = output.slice(0, output.lastIndexOf('}') + 1);
  for (const { index } of Array.from(text.matchAll(/^\{/gm)).slice(-20).toReversed()) {
    try {
      return JSON.parse(text.slice(index), (_key, value: unknown) =>
        typeof value === 'string' ? storable(value) : (value ?? undefined),
      );
    } catch {
      continue;
    }
  }
  return undefined;
}

export function parseAnswer(station: AgentStation, given: unknown): Answer {
  const parsed = schemaAt(station).safeParse(given);
  if (!parsed.success)
    throw new UserError(
      `The agent's output does not end with a valid answer.\n${z.prettifyError(parsed.error).slice(0, 1000)}`,
    );
  return parsed.data;
}
