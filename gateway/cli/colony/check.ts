import type { ColonyConfig } from '../../../colony/pipeline/config.ts';
import { Agent } from '../../../colony/pipeline/workers/agent.ts';
import { WorkerSandbox } from '../../../colony/pipeline/workers/sandbox.ts';
import { formatProblem } from '../../../config/problems.ts';
import { errorText } from '../../../system/error-text.ts';
import { ago, indent, print, printJson } from '../terminal.ts';
import { work } from './reports.ts';
import { type ColonyCliOptions, type StandaloneHost, withColony } from './standalone.ts';

interface AgentCheck {
  program: string;
  /** The name of the variable, never its value. */
  key: string | null;
  sandbox: string | null;
  problems: string[];
}

async function checkAgent(config: ColonyConfig, { locations, source }: StandaloneHost): Promise<AgentCheck | null> {
  if (!config.workers.agent) return null;
  const sandbox = WorkerSandbox.of(config, locations, source.env);
  const agent = new Agent(config.workers.agent, source.env, sandbox);
  const problems = agent.missingKey ? [agent.missingKey] : [];
  const mechanism = await sandbox?.mechanism().catch((error: unknown) => void problems.push(errorText(error)));
  return { program: agent.program, key: agent.keyVariable ?? null, sandbox: mechanism?.name ?? null, problems };
}

export function check(options: ColonyCliOptions): Promise<number> {
  return withColony(options, async (colony, host) => {
    const { config, github } = colony;
    const { data } = await work(colony, { view: 'status' });
    const { store, sprint_master_seen_at: seen } = data as { store: string; sprint_master_seen_at: string | null };
    const credentials = github.credentials ?? null;
    const agent = await checkAgent(config, host);
    if (options.json) {
      const { file = null, ignored } = config;
      printJson({ config: file, ignored, store, credentials, agent, sprint_master_seen_at: seen });
    } else {
      print(`Config: ${config.file ?? 'none, so any repository may be used'}`);
      for (const problem of config.ignored) print(indent(`${formatProblem(problem)} It is ignored.`));
      print(`Store: ${store}`);
      print(`GitHub credentials: ${credentials ?? 'none. Set GITHUB_TOKEN, or github.app in colony.config.yaml.'}`);
      if (agent) {
        const confined = agent.sandbox ? `confined by ${agent.sandbox}` : 'with no sandbox';
        print(`Agent: ${agent.program}, ${confined}${agent.key ? `, using ${agent.key}` : ''}`);
        for (const problem of agent.problems) print(indent(problem));
      }
      print(`Sprint Master: ${seen ? `seen ${ago(seen)}` : 'never seen on this store, so queued work will wait'}`);
    }
    return credentials && !agent?.problems.length ? 0 : 1;
  });
}
