import * as z from 'zod';
import { type Environment, readVariable } from '../../../system/environment.ts';
import { UserError } from '../../../system/error-text.ts';
import { isSecretName } from '../../../system/secrets.ts';
import type { Complexity } from '../store/schema.ts';
import { type AgentStation, lastObjectIn } from './answer.ts';
import { CLAUDE_CODE } from './presets/claude-code.ts';
import { CODEX } from './presets/codex.ts';
import type { AgentRun, Preset } from './presets/preset.ts';
import { describeFailure, type ProgramRunner } from './programs.ts';
import type { WorkerSandbox } from './sandbox.ts';
import type { AgentSettings, CommandLine, Tier } from './settings.ts';

const PRESETS: Record<NonNullable<AgentSettings['preset']>, Preset> = { 'claude-code': CLAUDE_CODE, codex: CODEX };

const costed = z.object({ cost_usd: z.number().min(0) });

export interface AgentRequest {
  station: AgentStation;
  size: Complexity;
  repo: string;
  issue: number;
  tree: string;
  prompt: string;
  onStart: () => void;
}

function hostOf(address: string): string[] {
  const url = URL.parse(address);
  return url?.hostname ? [`${url.hostname}:${url.port || (url.protocol === 'http:' ? 80 : 443)}`] : [];
}

/** The configured coding agent: what it is given, and how its output is read. */
export class Agent {
  readonly preset: Preset | undefined;
  /** The variables that it gets from the worker's environment. */
  readonly env: Record<string, string>;

  constructor(
    private readonly settings: AgentSettings,
    workerEnv: Environment,
    private readonly sandbox: WorkerSandbox | undefined,
  ) {
    const preset = (this.preset = settings.preset && PRESETS[settings.preset]);
    const folder = preset && readVariable(workerEnv, preset.signInFolder);
    const seesSignIn = preset && folder && (!sandbox || sandbox.mayWrite(folder));
    const names = [
      ...settings.env,
      ...(preset ? [...preset.keys, preset.api.variable] : []),
      ...(seesSignIn ? [preset.signInFolder] : []),
    ];
    const passed = names.map((name) => [name, readVariable(workerEnv, name)] as const);
    this.env = Object.fromEntries(passed.flatMap(([name, value]) => (value ? [[name, value]] : [])));
  }

  get program(): string {
    return this.settings.command?.[0] ?? (this.preset as Preset).program;
  }

  get secrets(): string[] {
    return Object.entries(this.env).flatMap(([name, value]) => (isSecretName(name) ? [value] : []));
  }

  /** The variable that has its key, or that names the folder of its sign-in. */
  get keyVariable(): string | undefined {
    return this.preset && [...this.preset.keys, this.preset.signInFolder].find((name) => this.env[name]);
  }

  /** What to do if a preset has no key. */
  get missingKey(): string | undefined {
    if (!this.preset || this.keyVariable) return undefined;
    const ownSignIn = this.sandbox
      ? 'The sandbox hides any sign-in in your home.'
      : 'Until then it needs its own sign-in.';
    return `The agent has no key. Set ${this.preset.keys.slice(0, 2).join(' or ')}. ${ownSignIn}`;
  }

  tier(size: Complexity): Tier {
    return { ...this.preset?.tiers[size], ...this.settings.tiers[size] };
  }

  /** `failure` describes a run that gave no answer. */
  async run(programs: ProgramRunner, request: AgentRequest): Promise<AgentRun & { failure: UserError }> {
    const { preset, settings } = this;
    const { station, size, tree, prompt, onStart } = request;
    const tier = this.tier(size);
    const launch = preset?.launch({ station, tier, isConfined: this.sandbox !== undefined, env: this.env });
    const about = {
      COLONY_STATION: station,
      COLONY_ISSUE: request.issue,
      COLONY_REPO: request.repo,
      COLONY_TIER: size,
      COLONY_MODEL: tier.model,
      COLONY_BUDGET_USD: tier.budget,
      COLONY_MAX_TURNS: tier.turns,
    };
    const own = Object.entries(about).flatMap(([name, value]) =>
      value === undefined ? [] : [[name, String(value)] as const],
    );
    const command: CommandLine = [...(settings.command ?? ([this.program] as CommandLine)), ...(launch?.args ?? [])];
    const ran = await programs.run(command, {
      cwd: tree,
      env: { ...launch?.env, ...this.env, ...Object.fromEntries(own) },
      input: prompt,
      confinement: { role: 'agent', write: [tree], hosts: this.#hosts },
      onStart,
      stopsAt: preset?.isLongWait,
    });
    const failure = new UserError(describeFailure('The agent', ran));
    if (preset) return { ...preset.read(ran, tier), failure };
    const answer = lastObjectIn(ran.stdout);
    return {
      answer: ran.code === 0 ? (answer ?? {}) : undefined,
      cost: costed.safeParse(answer).data?.cost_usd,
      failure,
    };
  }

  /** The preset's API, and the address in any passed variable whose name ends in `_BASE_URL`. */
  get #hosts(): string[] {
    const given = Object.entries(this.env).flatMap(([name, value]) => (name.endsWith('_BASE_URL') ? [value] : []));
    const usual = this.preset && !this.env[this.preset.api.variable] ? [this.preset.api.url] : [];
    return [...given, ...usual].flatMap(hostOf);
  }
}
