import { once } from 'node:events';
import { join } from 'node:path';
import { valueOf } from '../../../colony/pipeline/config.ts';
import { SprintMaster } from '../../../colony/pipeline/master/sprint-master.ts';
import { listenForWebhooks } from '../../../colony/pipeline/master/webhooks.ts';
import { Agent } from '../../../colony/pipeline/workers/agent.ts';
import { WorkerSandbox } from '../../../colony/pipeline/workers/sandbox.ts';
import { Workers } from '../../../colony/pipeline/workers/workers.ts';
import { formatProblem } from '../../../config/problems.ts';
import { UserError } from '../../../system/error-text.ts';
import { print, say, untilInterrupted } from '../terminal.ts';
import { type ColonyCliOptions, withColony } from './standalone.ts';

const NO_AGENT = 'No agent is configured, so no worker runs. Set workers.agent in colony.config.yaml.';

export function run(options: ColonyCliOptions & { sprintMaster?: boolean; workers?: boolean }): Promise<void> {
  const interrupted = once(untilInterrupted(), 'abort');
  return withColony(options, async (colony, host) => {
    const { config } = colony;
    const { secrets, source, locations } = host;
    const { env } = source;
    if (options.workers && !config.workers.agent) throw new UserError(NO_AGENT);
    colony.github.requireCredentials();
    for (const problem of config.ignored) say(`${formatProblem(problem)} It is ignored.`);
    const log = host.createLog();
    const master = options.workers ? undefined : new SprintMaster(colony, log);
    let workers;
    if (!options.sprintMaster && config.workers.agent) {
      const sandbox = WorkerSandbox.of(config, locations, env);
      await sandbox?.mechanism();
      const agent = new Agent(config.workers.agent, env, sandbox);
      if (agent.missingKey) say(agent.missingKey);
      workers = new Workers(colony, { folder: join(locations.home, 'colony'), env, agent, sandbox, secrets, log });
    }

    const { webhook } = config.agents.sprint_master;
    let listener;
    if (master && webhook) {
      const secret = valueOf(webhook.secret, env) as string;
      secrets.add(secret);
      listener = await listenForWebhooks({ ...webhook, secret }, () => master.wake());
      print(listener.url);
    }
    colony.outbox.start();
    master?.start();
    workers?.start();
    if (!options.sprintMaster && !workers) say(NO_AGENT);
    log.info({ sprintMaster: Boolean(master), workers: workers ? config.workers.count : 0 }, 'Colony is running.');

    await interrupted;
    listener?.close();
    await Promise.all([master?.stop(), workers?.stop()]);
  });
}
