import type { AgentStation } from '../answer.ts';
import type { ProgramResult } from '../programs.ts';
import type { AgentSettings, Tier } from '../settings.ts';

/** What one run of an agent came to. */
export interface AgentRun {
  /** Not validated yet. Undefined if the program failed without an answer. */
  answer: unknown;
  /** In USD. Undefined if the agent did not say, which does not mean that the run was free. */
  cost: number | undefined;
}

export interface RunSettings {
  station: AgentStation;
  tier: Tier;
  isConfined: boolean;
  /** The variables that are passed on from the worker's environment. */
  env: Record<string, string>;
}

/** How to call a known agent, and how to read its output. No preset loads anyone's MCP servers, hooks or settings. */
export interface Preset {
  program: string;
  /** The variables that can hold its key. */
  keys: string[];
  /** The variable that names the folder with its own sign-in. */
  signInFolder: string;
  /** The variable that can name another address for the model's API, and the usual address. */
  api: { variable: string; url: string };
  /** The paths of the files in which a repository instructs this agent. */
  instructions: RegExp;
  tiers: AgentSettings['tiers'];
  launch(settings: RunSettings): { args: string[]; env: Record<string, string> };
  /** Whether a line of its output says that it will now wait for so long that it had better be stopped. */
  isLongWait?: (line: string) => boolean;
  read(ran: ProgramResult, tier: Tier): AgentRun;
}

export function option(name: string, value: string | number | undefined): string[] {
  return value === undefined ? [] : [name, String(value)];
}

/** The answer of an agent that met one of the model provider's limits. */
export function limited(outcome: 'quota' | 'rate_limited', summary: string, resetsAt: number | undefined): object {
  const resets = new Date(resetsAt ?? Number.NaN);
  return { outcome, summary, resets_at: Number.isNaN(resets.getTime()) ? undefined : resets.toISOString() };
}
