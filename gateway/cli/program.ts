import { Argument, Command, InvalidArgumentError, Option } from 'commander';
import { PRODUCT } from '../../system/product.ts';
import type { CommonOptions } from './context.ts';
import { addEditorCommands } from './editor-commands.ts';

/** Every command and its options. The code behind each is loaded only when it is run. */

type Action = (...values: never[]) => unknown;

function wholeNumber(min: number, max = Number.MAX_SAFE_INTEGER): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= min && Number(text) <= max) return Number(text);
    throw new InvalidArgumentError(
      `It must be a whole number${max < Number.MAX_SAFE_INTEGER ? ` up to ${max}` : ` from ${min}`}.`,
    );
  };
}

function repeated(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

function urlPath(text: string): string {
  if (/^\/?[\w./~-]*$/.test(text)) return `/${text.replace(/^\/|\/$/g, '')}`;
  throw new InvalidArgumentError('It must be a path such as /mcp.');
}

/** An empty variable counts as unset, as it does in a compose file. */
function fromVariable(option: Option, variable: string): Option {
  return process.env[variable] === '' ? option : option.env(variable);
}

/** The common options may come before the command or after it. */
function withCommonOptions(command: Command): Command {
  return command
    .optionsGroup('Common options:')
    .option('--config <file>', 'use this servers.json, and the policy files beside it')
    .option('--workspace <folder>', 'the project to work in (default: the working folder)')
    .option('--team <name>', "also apply this team's policy; may be repeated (env: GATEWAY_TEAM)", repeated)
    .optionsGroup('Options:');
}

/** An action's result, if it is a number, is the exit code. */
export function createProgram(): Command {
  const program = withCommonOptions(new Command('gateway'))
    .description('One endpoint for all your MCP servers.')
    .version(PRODUCT.version)
    // Otherwise a server's own `--version` or `--config`, given to `add`, would be parsed as the gateway's option.
    .enablePositionalOptions()
    .showHelpAfterError('Add --help to see the usage.')
    .exitOverride();

  const command = (usage: string, description: string, load: () => Promise<Action>, parent = program): Command =>
    withCommonOptions(parent.command(usage))
      .description(description)
      .action(async function (this: Command) {
        const result = await ((await load()) as (...values: unknown[]) => unknown)(
          ...this.processedArgs,
          this.optsWithGlobals(),
        );
        if (typeof result === 'number') process.exitCode = result;
      });
  const jsonCommand: typeof command = (...definition) => command(...definition).option('--json', 'print JSON');
  // Other commands have a --url that means something else.
  const remoteCommand: typeof command = (...definition) =>
    jsonCommand(...definition)
      .option('--url <address>', 'ask the gateway at this address, with the token in GATEWAY_TOKEN')
      .on('option:url', function (this: Command, address: string) {
        this.setOptionValue('gatewayUrl', address);
      });
  const run = () => import('./serve.ts');
  const operate = () => import('./operate.ts');
  const configure = () => import('./configure.ts');

  program.commandsGroup('Serve:');
  const expose = (): Option =>
    new Option('--expose <mode>', 'list every tool, or leave them to be found by search').choices([
      'all',
      'search',
      'auto',
    ]);
  command('stdio', "link one editor to this home's gateway, starting that if need be", async () => (await run()).stdio)
    .option('--server <name>', 'offer only this server, under its own names')
    .addOption(expose())
    .option('--profile <name>', 'offer only the servers and tools of this profile')
    .addOption(new Option('--names <form>', 'with short, leave the mcp__ prefix off').choices(['full', 'short']))
    .option('--editor-asks', 'the editor asks before each call, so do not ask again where no rule applies')
    .option('--editor <name>', 'skip the rules that have this editor in exceptEditors')
    .option('--standalone', 'be the gateway, in this one process');
  withCommonOptions(program.command('background', { hidden: true })).action(async (options: CommonOptions) =>
    (await run()).background(options),
  );
  command('serve', 'serve editors over HTTP', async () => (await run()).serve)
    .addOption(expose())
    .addOption(
      fromVariable(new Option('--host <address>', 'the address to listen on').default('127.0.0.1'), 'MCP_HOST'),
    )
    .addOption(
      fromVariable(
        new Option('--port <number>', 'the port; 0 picks a free one').default(9300).argParser(wholeNumber(0, 65_535)),
        'MCP_PORT',
      ),
    )
    .addOption(
      fromVariable(
        new Option('--path <path>', 'the route for all servers').default('/mcp').argParser(urlPath),
        'MCP_PATH',
      ),
    )
    .option('--allow-host <name>', 'accept this Host too; may be repeated (env: GATEWAY_ALLOWED_HOSTS)', repeated)
    .option('--public-url <address>', 'where editors and browsers reach it (env: GATEWAY_PUBLIC_URL)')
    .option('--trust-proxy <count>', 'how many proxies are in front of it (env: GATEWAY_TRUST_PROXY)')
    .option('--no-auth', 'ask for no token; loopback only');
  jsonCommand('stop', 'let running calls finish, then stop the gateway', async () => (await operate()).stop);

  program.commandsGroup('Configure:');
  jsonCommand('init', 'write a starter servers.json and policy.json', async () => (await import('./init.ts')).init);
  jsonCommand(
    'add <name> [command...]',
    'add a server to the project, or with --global for all',
    async () => (await import('./add.ts')).add,
  )
    .usage('<name> (--command C [--args a,b] | --url U [--oauth] | --registry ID | -- command args...) [options]')
    .option('--command <program>', 'the program of a local server')
    .option('--args <a,b>', 'its arguments, separated by commas')
    .option('--env <NAME=value>', 'a variable for it; may be repeated', repeated)
    .option('--cwd <folder>', 'where it runs')
    .option('--url <address>', 'the address of a remote server')
    .option('--oauth', 'it needs a sign-in')
    .option('--header <"Name: value">', 'a header for it; may be repeated', repeated)
    .addOption(new Option('--type <transport>', 'its transport (default: detected)').choices(['http', 'sse']))
    .option('--no-namespace', "keep its own names for tools and prompts, as for a team's gateway")
    .option('--global', 'write the global servers.json')
    .option('--force', 'replace an entry of that name')
    .option('--no-check', 'do not start it now to see that it works')
    .optionsGroup('From a registry:')
    .option('--registry <id>', 'a server of the MCP registry, as ID or ID@VERSION')
    .option('--via <kind>', 'npm, remote, pypi or oci (default: the first of these that it has)')
    .option('--set <NAME=value>', 'a value that it takes; may be repeated', repeated)
    .option('--sandbox', 'confine it as proposed, without asking')
    .option('--no-sandbox', 'leave out the proposed sandbox')
    .option('--no-browser', 'for a sign-in, only print the link')
    .option('-y, --yes', 'do not ask')
    .option('--dry-run', 'only show what would be added');
  const registry = withCommonOptions(program.command('registry')).description('find servers in the MCP registry');
  remoteCommand(
    'search <words...>',
    'find servers by their id and description',
    async () => (await import('./registry.ts')).search,
    registry,
  ).option('--limit <count>', 'show at most this many', wholeNumber(1, 1000), 20);
  remoteCommand(
    'show <id>',
    "show a server's publisher, its versions, what it runs and what it needs",
    async () => (await import('./registry.ts')).show,
    registry,
  );
  remoteCommand(
    'outdated',
    'list the installed packages that have a newer version',
    async () => (await import('./upgrade.ts')).outdated,
  );
  remoteCommand(
    'upgrade [server]',
    "show how a newer package would change a server's tools, and switch to it",
    async () => (await import('./upgrade.ts')).upgrade,
  )
    .option('--to <version>', 'this version, older or newer')
    .option('--force', 'switch even if the new version does not start')
    .option('-y, --yes', 'do not ask')
    .option('--dry-run', 'only show the changes');
  jsonCommand(
    'remove <name>',
    'remove a server from the project, or with --global for all',
    async () => (await configure()).remove,
  ).option('--global', 'edit the global servers.json');
  for (const [name, description] of [
    ['enable', 'switch a server, or its tools by name or glob, back on'],
    ['disable', 'switch off a server, or its tools by name or glob'],
    ['allow', "write a rule that approves a server's tools, or those of a name or glob"],
  ] as const) {
    remoteCommand(`${name} <server> [tool]`, description, async () => (await import('./switches.ts'))[name]).option(
      '--global',
      'change the global file, even if the project has a server of that name',
    );
  }
  remoteCommand(
    'sandbox <server>',
    'show what a local server may reach and what was blocked, and grant more',
    async () => (await import('./sandbox.ts')).sandbox,
  )
    .option('--on', 'confine it')
    .option('--off', 'let it run unconfined')
    .option('--read <path>', 'let it read this; may be repeated', repeated)
    .option('--write <path>', 'let it change this; may be repeated', repeated)
    .option('--network <host>', 'let it reach this host; may be repeated', repeated);
  jsonCommand('list', 'list the configured servers, and where each comes from', async () => (await configure()).list);
  jsonCommand('trust', "review and trust what is new in this project's files", async () => (await configure()).trust)
    .option('-y, --yes', 'do not ask')
    .option('--dry-run', 'only show what is new');
  addEditorCommands(jsonCommand);
  const completion = () => import('./completion.ts');
  command(
    'completion',
    'print a script that completes commands, servers and tools',
    async () => (await completion()).completion,
  ).addArgument(new Argument('<shell>').choices(['bash', 'zsh', 'fish', 'powershell']));
  program.command('__complete', { hidden: true }).action(async () => (await completion()).complete(program));

  program.commandsGroup('Sign in:');
  remoteCommand(
    'authorize <server>',
    'sign in to a remote server',
    async () => (await import('./authorize.ts')).authorize,
  )
    .option('--no-browser', 'only print the link, and take the address that it ends on from stdin')
    .option('--device', 'use the device flow, with a code to enter on any other device');
  remoteCommand(
    'logout <server>',
    "revoke and forget a server's tokens",
    async () => (await import('./authorize.ts')).logout,
  );
  const secret = withCommonOptions(program.command('secret')).description(
    'keep values for ${secret:NAME} in the vault',
  );
  remoteCommand(
    'set <name> [value]',
    'store a value, asked for or read from stdin',
    async () => (await import('./secret.ts')).set,
    secret,
  ).option('--own', 'your own value, for ${userSecret:NAME}');
  remoteCommand('list', 'list the names', async () => (await import('./secret.ts')).list, secret).option(
    '--own',
    'your own, and those that servers ask you for',
  );
  remoteCommand('remove <name>', 'forget a value', async () => (await import('./secret.ts')).remove, secret).option(
    '--own',
    'your own value',
  );
  remoteCommand(
    'rotate-key',
    'encrypt the vault with a new key',
    async () => (await import('./secret.ts')).rotateKey,
    secret,
  );

  remoteCommand(
    'reset',
    'forget every secret and sign-in',
    async () => (await import('./secret.ts')).reset,
    secret,
  ).option('-y, --yes', 'do not ask');

  program.commandsGroup('Teams:');
  const tokens = () => import('./token.ts');
  const token = withCommonOptions(program.command('token')).description("issue and revoke members' tokens");
  remoteCommand('create', 'issue a token for a user, who is in each --team', async () => (await tokens()).create, token)
    .requiredOption('--user <name>', 'whose token it is')
    .option('--operator', 'let it use the whole admin API and console')
    .option('--read-only', 'let it only read /metrics and the audit log')
    .option('--expires <duration>', 'how long it lasts, such as 90d (default: until it is revoked)');
  remoteCommand('list', 'list the tokens, without their text', async () => (await tokens()).list, token);
  remoteCommand(
    'revoke <id>',
    'end a token at once, with its open streams',
    async () => (await tokens()).revoke,
    token,
  );
  const users = () => import('./user.ts');
  const user = withCommonOptions(program.command('user')).description('list and remove members');
  remoteCommand('list', 'list the members, with their teams and last use', async () => (await users()).list, user);
  remoteCommand(
    'remove <name>',
    "end a member's access, sign-ins, keys, approvals and servers",
    async () => (await users()).remove,
    user,
  )
    .option('-y, --yes', 'do not ask')
    .option('--force', 'block the name even if the gateway has never seen it');
  remoteCommand(
    'readmit <name>',
    'let a removed name in through the identity provider again',
    async () => (await users()).readmit,
    user,
  );

  program.commandsGroup('Operate:');
  jsonCommand(
    'backup <file>',
    "save this home's store and config, without the vault's key; - is stdout",
    async () => (await import('./backup.ts')).backup,
  );
  jsonCommand(
    'restore <file>',
    'put a backup in place of this home; - is stdin',
    async () => (await import('./restore.ts')).restore,
  ).option('-y, --yes', 'do not ask');
  jsonCommand(
    'copy',
    "copy this home's SQLite store into an empty Postgres database",
    async () => (await import('./store.ts')).copy,
    withCommonOptions(program.command('store')).description('move the store'),
  ).option('--to <url>', 'the database (default: GATEWAY_DATABASE_URL)');
  remoteCommand(
    'console',
    'open the console in a browser',
    async () => (await import('./console.ts')).openConsole,
  ).option('--no-browser', 'only print the link');
  remoteCommand(
    'status',
    "show each server's state, and every problem in the config",
    async () => (await operate()).status,
  );
  remoteCommand('doctor', 'try each server, and explain what is wrong', async () => (await operate()).doctor);
  remoteCommand(
    'tools [query...]',
    'list or search the tools that editors are offered',
    async () => (await operate()).tools,
  ).option('--limit <count>', 'show at most this many', wholeNumber(1));
  remoteCommand(
    'call <tool> [arguments...]',
    'call a tool with key=value or JSON arguments, under the same policy as an editor',
    async () => (await import('./call.ts')).call,
  );
  remoteCommand(
    'describe <tool>',
    "show a tool's description and arguments",
    async () => (await import('./call.ts')).describe,
  );
  remoteCommand(
    'restart <server>',
    "end a server's connections and start it again",
    async () => (await operate()).restart,
  );
  jsonCommand(
    'logs [server]',
    "show the gateway's log, or one server's part of it",
    async () => (await import('./logs.ts')).logs,
  )
    .option('-n, --limit <count>', 'how many entries', wholeNumber(1), 200)
    .option('-f, --follow', 'go on showing new entries');

  const approvals = () => import('./approvals.ts');
  const policyTools = () => import('./policy.ts');
  const history = (reader: Command, limit: number): Command =>
    reader
      .option('--server <name>', 'only calls to this server')
      .option('--since <when>', 'only calls since a time, or within a duration such as 2h')
      .option('-n, --limit <count>', 'how many of the latest calls', wholeNumber(1, 1_000_000), limit);

  program.commandsGroup('Govern:');
  const inbox = remoteCommand(
    'approvals',
    'list the calls that wait for approval',
    async () => (await approvals()).list,
  )
    .option('--watch', 'keep watching, and have calls wait for your answer')
    .option('--remembered', 'list the "always" answers instead');
  remoteCommand('show <id>', 'show one call in full', async () => (await approvals()).showOne, inbox);
  remoteCommand(
    'revoke <id-or-server> [tool]',
    'forget "always" answers',
    async () => (await approvals()).revoke,
    inbox,
  );
  remoteCommand('approve <id>', 'let a waiting call run once', async () => (await approvals()).approve).option(
    '--always',
    'and every later call of that tool by that user',
  );
  remoteCommand('reject <id>', 'refuse a waiting call', async () => (await approvals()).reject).option(
    '--reason <text>',
    'tell the caller why',
  );
  remoteCommand(
    'review <server>',
    "show how a server's tools have changed, and accept that",
    async () => (await import('./review.ts')).review,
  )
    .option('-y, --yes', 'do not ask')
    .option('--dry-run', 'only show the changes');
  history(
    remoteCommand('audit', 'show recorded calls, newest first', async () => (await import('./audit.ts')).audit),
    50,
  )
    .option('--tool <name>', 'only calls of this tool, by its own name or as mcp__server__tool')
    .option('--user <name>', 'only calls by this user')
    .addOption(new Option('--decision <action>', 'only what policy decided so').choices(['approve', 'reject', 'ask']))
    .addOption(
      new Option('--outcome <outcome>', 'only calls that ended so').choices([
        'ok',
        'error',
        'refused',
        'cancelled',
        'input-required',
        'unknown',
      ]),
    )
    .option('--rejected', 'only calls that a person rejected')
    .option('--admin', 'show administration instead: tokens, secrets, approvals, config changes, failed sign-ins')
    .option('--all', 'show both calls and administration')
    .option('-f, --follow', 'go on showing new rows, oldest first, also across restarts')
    .option('--cursor <cursor>', 'show every row after the one with this cursor; 0 is the start')
    .option('--cursor-file <file>', 'like --cursor, from a file that is kept up to date');
  const policy = withCommonOptions(program.command('policy')).description('check, replay and draft rules');
  remoteCommand(
    'check [server] [tool] [json]',
    'explain the decision for a call; with no call, lint the files',
    async () => (await policyTools()).check,
    policy,
  )
    .addOption(
      new Option('--kind <kind>', 'judge a resource URI or a prompt instead')
        .choices(['call', 'read', 'prompt'])
        .default('call'),
    )
    .option('--strict', 'when linting, fail on a shadowed or unmatched rule too');
  history(
    remoteCommand(
      'replay <file>',
      'show which recorded calls a proposed policy would decide differently',
      async () => (await policyTools()).replay,
      policy,
    ),
    10_000,
  ).option('--as <layer>', 'the file it would replace: global, project or team:NAME', 'global');
  history(
    remoteCommand(
      'suggest',
      'draft the narrowest rules that cover what was approved',
      async () => (await policyTools()).suggest,
      policy,
    ),
    10_000,
  );

  return program;
}
