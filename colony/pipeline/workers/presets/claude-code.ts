import * as z from 'zod';
import { jsonSchemaAt, lastObjectIn } from '../answer.ts';
import { limited, option, type Preset } from './preset.ts';

const OUT_OF_QUOTA = /usage limit|hit your .{0,30}limit|limit reached|credit balance|out of (?:extra )?usage/i;
const RATE_LIMIT = /\b429\b|rate.limit/i;
const SPENT = { error_max_budget_usd: 'budget', error_max_turns: 'turns' } as Record<string, string>;
const LONG_WAIT_MS = 60_000;

const resultEvent = z.object({
  type: z.literal('result').optional(),
  is_error: z.boolean().optional(),
  subtype: z.string().default(''),
  result: z.string().default(''),
  errors: z.array(z.string()).default([]),
  api_error_status: z.number().optional(),
  structured_output: z.looseObject({}).optional(),
  total_cost_usd: z.number().optional(),
});

/** Claude Code is about to wait and then repeat a request that got a 429. */
const retryEvent = z.object({
  subtype: z.literal('api_retry'),
  error_status: z.literal(429),
  attempt: z.number(),
  max_retries: z.number(),
  retry_delay_ms: z.number(),
});

/** A subscription's limit is reached. `resetsAt` is in seconds. */
const quotaEvent = z.object({ rate_limit_info: z.object({ status: z.literal('rejected'), resetsAt: z.number() }) });

function lastEvent<T>(schema: z.ZodType<T>, stdout: string): T | undefined {
  const lines = stdout.trimEnd().split('\n').slice(-10);
  return lines.flatMap((line) => schema.safeParse(lastObjectIn(line)).data ?? []).at(-1);
}

function isLongWait(line: string): boolean {
  const retry = line.includes('"api_retry"') ? lastEvent(retryEvent, line) : undefined;
  return retry !== undefined && (retry.retry_delay_ms >= LONG_WAIT_MS || retry.attempt > retry.max_retries);
}

function answerOf(result: z.output<typeof resultEvent> | undefined, stdout: string): unknown {
  if (result && !result.is_error && result.structured_output) return result.structured_output;
  const summary = (result?.result || result?.errors.join(' ') || result?.subtype || '').slice(0, 3000);
  if (result && Object.hasOwn(SPENT, result.subtype)) return { outcome: SPENT[result.subtype], summary };
  const wasStopped = stdout.split('\n').slice(-10).some(isLongWait);
  if (!wasStopped && !result?.is_error) return result && { outcome: 'failed', summary };

  const quota = lastEvent(quotaEvent, stdout)?.rate_limit_info;
  const said = wasStopped ? '' : summary;
  if (quota || OUT_OF_QUOTA.test(said)) return limited('quota', said, quota && quota.resetsAt * 1000);
  if (!wasStopped && result?.api_error_status !== 429 && !RATE_LIMIT.test(said)) return { outcome: 'failed', summary };
  const delay = lastEvent(retryEvent, stdout)?.retry_delay_ms;
  return limited('rate_limited', said, delay && Date.now() + delay);
}

export const CLAUDE_CODE: Preset = {
  program: 'claude',
  keys: ['ANTHROPIC_API_KEY', 'CLAUDE_CODE_OAUTH_TOKEN', 'ANTHROPIC_AUTH_TOKEN'],
  signInFolder: 'CLAUDE_CONFIG_DIR',
  api: { variable: 'ANTHROPIC_BASE_URL', url: 'https://api.anthropic.com' },
  instructions: /(?:^|\/)CLAUDE\.md$|^\.claude\/rules\/.*\.md$/,
  tiers: {
    small: { model: 'sonnet', budget: 2, turns: 50 },
    medium: { model: 'sonnet', budget: 5, turns: 120 },
    large: { model: 'opus', budget: 15, turns: 300 },
  },
  launch: ({ station, tier: { model, budget, turns } }) => ({
    args: [
      ['--print', '--output-format', 'stream-json', '--verbose', '--json-schema', jsonSchemaAt(station)],
      ['--strict-mcp-config', '--setting-sources', '', '--no-session-persistence'],
      station === 'develop'
        ? ['--permission-mode', 'acceptEdits', '--allowedTools', 'Bash']
        : ['--permission-mode', 'dontAsk'],
      option('--max-turns', turns),
      option('--model', model),
      option('--max-budget-usd', budget),
    ].flat(),
    // Without the watchdog, Claude Code gives up on a wait of over a minute, and does not say how long that was.
    // With it, it never gives up on a 429, so the worker stops it.
    env: {
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
      CLAUDE_CODE_RETRY_WATCHDOG: '1',
      CLAUDE_CODE_MAX_RETRIES: '7',
    },
  }),
  isLongWait,
  read({ stdout }) {
    const { data } = resultEvent.safeParse(lastObjectIn(stdout));
    return { answer: answerOf(data, stdout), cost: data?.total_cost_usd };
  },
};
