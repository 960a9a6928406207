import * as z from 'zod';
import { lastObjectIn } from '../answer.ts';
import type { Tier } from '../settings.ts';
import { limited, option, type Preset } from './preset.ts';

const OUT_OF_QUOTA = /usage limit|quota exceeded|insufficient.quota|out of credits/i;
const RATE_LIMIT = /\b429\b|rate.limit/i;
const MINUTE_MS = 60_000;
const UNITS: Record<string, number> = { ms: 1, s: 1000, m: MINUTE_MS, h: 60 * MINUTE_MS };

const count = z.number().default(0);

const event = z.object({
  type: z.string(),
  item: z.object({ type: z.string(), text: z.string().optional() }).optional(),
  usage: z.object({ input_tokens: count, cached_input_tokens: count, output_tokens: count }).optional(),
  error: z.object({ message: z.string() }).optional(),
});

/** Codex's count of input tokens includes the cached ones. */
function costOf(usage: z.output<typeof event>['usage'], { prices }: Tier): number | undefined {
  if (!usage || !prices) return undefined;
  const { input_tokens: all, cached_input_tokens: cached, output_tokens: written } = usage;
  const { input, cached_input = input, output } = prices;
  return ((all - cached) * input + cached * cached_input + written * output) / 1e6;
}

/** Reads "try again in 1.5s", "at 10:03 AM" or "at Jan 3rd, 2027 11:38 AM". Codex gives local time, without seconds. */
export function resetTimeIn(message: string, now = new Date()): number | undefined {
  const [, amount, unit = ''] = /try again in ([\d.]+) ?(ms|s|m|h)/i.exec(message) ?? [];
  if (amount) return now.getTime() + Number(amount) * (UNITS[unit.toLowerCase()] as number);
  const [, day, year, time] = /try again at (?:(\w+ \d+)\w*, (\d+) )?(\d+:\d+ [AP]M)/i.exec(message) ?? [];
  return time ? Date.parse(`${day ? `${day} ${year}` : now.toDateString()} ${time}`) + MINUTE_MS : undefined;
}

function failure(summary: string): object {
  const end = summary.slice(-500);
  if (OUT_OF_QUOTA.test(end)) return limited('quota', end, resetTimeIn(end));
  return RATE_LIMIT.test(end) ? limited('rate_limited', end, resetTimeIn(end)) : { outcome: 'failed', summary };
}

export const CODEX: Preset = {
  program: 'codex',
  keys: ['CODEX_API_KEY', 'OPENAI_API_KEY'],
  signInFolder: 'CODEX_HOME',
  api: { variable: 'OPENAI_BASE_URL', url: 'https://api.openai.com' },
  instructions: /(?:^|\/)AGENTS\.md$/,
  tiers: {},
  launch({ station, tier, isConfined, env: { CODEX_API_KEY, OPENAI_API_KEY, OPENAI_BASE_URL } }) {
    // Inside our sandbox, Codex's own would only keep it from the package registries.
    const ownSandbox = station === 'develop' ? 'workspace-write' : 'read-only';
    const key = CODEX_API_KEY ?? OPENAI_API_KEY;
    return {
      args: [
        ['exec', '--json', '--ignore-user-config', '--ephemeral'],
        // The prompt has the base branch's AGENTS.md. An earlier run may have changed the one in the worktree.
        ['-c', 'project_doc_max_bytes=0'],
        option('-c', OPENAI_BASE_URL && `openai_base_url=${JSON.stringify(OPENAI_BASE_URL)}`),
        ['--sandbox', isConfined ? 'danger-full-access' : ownSandbox],
        option('--model', tier.model),
        '-',
      ].flat(),
      // `codex exec` reads only this name.
      env: key ? { CODEX_API_KEY: key } : ({} as Record<string, string>),
    };
  },
  read({ code, stdout, stderr }, tier) {
    const events = stdout.split('\n').flatMap((line) => event.safeParse(lastObjectIn(line)).data ?? []);
    // The cost comes from the token counts, never from the model's own answer.
    const cost = costOf(events.findLast(({ usage }) => usage)?.usage, tier);
    if (code !== 0)
      return { answer: failure((events.findLast(({ error }) => error)?.error?.message ?? stderr).slice(-3000)), cost };
    const said = events.findLast(({ item }) => item?.type === 'agent_message')?.item?.text ?? '';
    return { answer: lastObjectIn(said) ?? {}, cost };
  },
};
