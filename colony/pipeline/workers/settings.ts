import * as z from 'zod';
import { duration, period } from '../../../config/units.ts';

const command = z.tuple([z.string().min(1)], z.string(), 'must be a list: the program, then its arguments');

const tier = z.strictObject({
  model: z.string().regex(/^\w/, 'must be the name of a model').optional(),
  budget: z.number().positive().optional(),
});

const agent = z
  .strictObject({
    command: command.optional(),
    preset: z.enum(['claude-code', 'codex']).optional(),
    /** Names of variables that it gets beside the basic ones. */
    env: z
      .array(z.string().regex(/^(?!GITHUB_|GH_|DATABASE_URL$)/i, "cannot pass Colony's own credentials to the agent"))
      .default([]),
    tiers: z.strictObject({ small: tier.optional(), medium: tier.optional(), large: tier.optional() }).default({}),
  })
  .refine(({ command: given, preset }) => given ?? preset, 'needs a "command" or a "preset"');

export const workersSchema = z
  .strictObject({
    count: z.int().min(1).max(64).default(1),
    agent: agent.optional(),
    checks: z.array(command).default([]),
    auto_merge: z.boolean().default(false),
    retries: z.int().min(0).max(20).default(2),
    retry_delay: period.prefault('30s'),
    lease: duration.prefault('60s'),
    poll_interval: duration.prefault('2s'),
    timeout: duration.prefault('1h'),
    max_review_rounds: z.int().min(1).default(3),
  })
  .prefault({});

export type WorkerSettings = z.output<typeof workersSchema>;
export type AgentSettings = z.output<typeof agent>;
export type Command = z.output<typeof command>;
export type Tier = z.output<typeof tier>;
