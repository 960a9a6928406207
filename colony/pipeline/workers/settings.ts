import * as z from 'zod';
import { sandboxSchema } from '../../../config/sandbox.ts';
import { duration, period } from '../../../config/units.ts';

const command = z.tuple([z.string().min(1)], z.string(), 'must be a list: the program, then its arguments');

const price = z.number().min(0);

const tier = z.strictObject({
  model: z.string().regex(/^\w/, 'must be the name of a model').optional(),
  budget: z.number().positive().optional(),
  turns: z.int().positive().optional(),
  /** USD for a million tokens, for an agent that reports tokens and no cost. */
  prices: z.strictObject({ input: price, cached_input: price.optional(), output: price }).optional(),
});

const agent = z
  .strictObject({
    command: command.optional(),
    preset: z.enum(['claude-code', 'codex']).optional(),
    /** The names of variables that the agent gets in addition to the basic ones. */
    env: z
      .array(
        z
          .string()
          .regex(/^(?!GITHUB_|GH_|GATEWAY_|DATABASE_URL$)/i, "cannot pass Colony's own credentials to the agent"),
      )
      .default([]),
    tiers: z.strictObject({ small: tier.optional(), medium: tier.optional(), large: tier.optional() }).default({}),
  })
  .refine(({ command: given, preset }) => given ?? preset, 'needs a "command" or a "preset"');

/** What a repository's entry may set for itself, in place of the workers' own setting. */
export const perRepository = {
  checks: z.array(command).optional(),
  merge_method: z.enum(['merge', 'squash', 'rebase']).optional(),
};

export const workersSchema = z
  .strictObject({
    count: z.int().min(1).max(64).default(1),
    agent: agent.optional(),
    sandbox: sandboxSchema.default(true),
    ...perRepository,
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
export type CommandLine = z.output<typeof command>;
export type Tier = z.output<typeof tier>;
