import { Command, Option } from 'commander';
import { DEFAULT_TENANT } from '../../../colony/pipeline/config.ts';
import { INTELLIGENCE_STATUSES } from '../../../colony/pipeline/store/schema.ts';
import { PRODUCT } from '../../../system/product.ts';

/** Every command and its options. The code behind each is loaded only when it is run. */

type Action = (...values: never[]) => unknown;

/** An action gets its arguments and then all options. Its result, if it is a number, is the exit code. */
function add(parent: Command, usage: string, description: string, load: () => Promise<Action>): Command {
  const command = parent.command(usage).description(description);
  return command.action(async () => {
    const values = [...(command.processedArgs as unknown[]), command.optsWithGlobals()];
    const result = await (await load())(...(values as never[]));
    if (typeof result === 'number') process.exitCode = result;
  });
}

export function createProgram(): Command {
  const program = new Command('colony')
    .description("Colony's pipeline, from an editor or a terminal.")
    .version(PRODUCT.version)
    .option('--config <file>', 'use this colony.config.yaml (env: MCP_CONFIG_PATH)')
    .configureHelp({ showGlobalOptions: true })
    .showHelpAfterError('Add --help to see the usage.')
    .exitOverride();

  add(
    program,
    'mcp',
    'serve the tools over stdio, or HTTP with MCP_TRANSPORT=http',
    async () => (await import('./mcp.ts')).mcp,
  );
  add(program, 'run', 'run the Sprint Master and the workers', async () => (await import('./run.ts')).run)
    .alias('start')
    .addOption(new Option('--sprint-master', 'run only the Sprint Master').conflicts('workers'))
    .option('--workers', 'run only the workers');
  for (const [name, usage, description] of [
    ['status', 'status [repo]', 'show workers, the queue, issues and cost'],
    ['why', 'why <issue>', 'explain the state of an issue, given as owner/name#42'],
  ] as const)
    add(program, usage, description, async () => (await import('./reports.ts'))[name]).option('--json', 'print JSON');
  add(
    program,
    'check',
    'check the config, the store, the credentials and the agent',
    async () => (await import('./check.ts')).check,
  ).option('--json', 'print JSON');

  const intelligence = program.command('intelligence').description('review what the agents have learned');
  add(intelligence, 'list [repo]', 'show the items', async () => (await import('./intelligence.ts')).list)
    .addOption(new Option('--status <status>', 'only those in this status').choices(INTELLIGENCE_STATUSES))
    .option('--json', 'print JSON');
  for (const [name, description] of [
    ['approve', 'have agents rely on an item'],
    ['dismiss', 'keep an item from agents'],
  ] as const)
    add(intelligence, `${name} <id>`, description, async () => (await import('./intelligence.ts'))[name]);

  const workflow = program.command('workflow').description('check and publish workflows');
  add(workflow, 'validate <file>', 'check a workflow file', async () => (await import('./workflow.ts')).validate);
  add(
    workflow,
    'publish <file>',
    'add a version of a workflow',
    async () => (await import('./workflow.ts')).publishFile,
  ).option('--tenant <id>', 'the tenant that gets it', DEFAULT_TENANT);

  const commands = program.command('commands').description('slash commands for Claude Code');
  add(
    commands,
    'install',
    'write them to .claude/commands/colony/',
    async () => (await import('./commands.ts')).install,
  )
    .option('--global', 'install for all projects')
    .option('--force', 'also replace files that you changed');
  return program;
}
