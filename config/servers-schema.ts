import * as z from 'zod';
import { builtinOptionsSchema, BUILTINS, checkBuiltinOptions } from './builtin-options.ts';
import { oidcSchema, secretReference } from './identities.ts';
import { notifySchema } from './notify-schema.ts';
import { sandboxSchema } from './sandbox.ts';
import { toolOverridesSchema } from './tool-overrides.ts';
import { anySize, duration, durationOrNever, period, size } from './units.ts';

export const RESERVED_NAME = 'gateway';

export function nameFault(name: string): string | undefined {
  if (!/^[A-Za-z0-9_-]{1,128}$/.test(name)) return 'may hold only letters, digits, "-" and "_", up to 128 of them';
  if (name.includes('__')) return 'may not hold "__", which separates the parts of mcp__<server>__<tool>';
  return name === RESERVED_NAME ? "is reserved for the gateway's own tools" : undefined;
}

const text = z.string().regex(/^[^\0]*$/, 'must not hold a NUL character');

/** Editors accept numbers and booleans without quotes, so we do too. */
const scalar = z.union([text, z.number(), z.boolean()], 'must be text in quotes');

const behaviour = {
  scope: z
    .enum(['workspace', 'shared', 'client'])
    .optional()
    .describe(
      'Who shares one connection: the clients of one workspace, everyone, or nobody. By default each client has its own.',
    ),
  idleTimeout: durationOrNever.optional().describe('How long an unused connection stays open. Default 10m.'),
  startTimeout: duration.optional().describe('How long the server may take to start. Default 2m.'),
  callTimeout: duration.optional().describe('How long a call may go without an answer or progress. Default 10m.'),
  pin: z
    .enum(['warn', 'block'])
    .optional()
    .describe('When a tool changes: flag it (default), or withhold it and new tools until `gateway review`.'),
  alwaysExpose: z
    .array(z.string().regex(/^[^[\]{}]+$/, 'must be a name, with * for any characters'))
    .optional()
    .describe('Tools, by name or with *, that stay listed when "expose" hides the rest behind search.'),
  maxResult: z
    .union(
      [size, z.literal(false).transform(() => Infinity)],
      'must be a size from 1KB to 256MiB, such as "40KiB", or false',
    )
    .optional()
    .describe('A larger tool result is stored, and the model gets its beginning and reads on with read_result.'),
  upgradeSchemas: z
    .boolean()
    .optional()
    .describe("Rewrite schemas that an editor or a model's API would refuse. Default true."),
  protocol: z
    .enum(['auto', 'legacy', 'modern'])
    .optional()
    .describe("The era of MCP to speak to the server. By default it is the client's own, if the server speaks that."),
  sandbox: sandboxSchema
    .optional()
    .describe("Confines a local server to the paths and hosts that it lists. By default only members' servers are."),
};

const behaviourSchema = z.strictObject(behaviour);

const oauth = z
  .strictObject({
    grant: z
      .enum(['authorization_code', 'client_credentials'])
      .optional()
      .describe('With client_credentials, no person signs in.'),
    clientId: text.min(1).optional().describe('A client that you registered with the issuer.'),
    clientSecret: secretReference.optional().describe("Where that client's secret is: ${secret:NAME} or ${VARIABLE}."),
    clientMetadataUrl: text.optional().describe('A client metadata document that you host, for issuers that take one.'),
    scopes: z
      .union([text, z.array(text)], 'must be text or a list')
      .optional()
      .describe('Default: what the server asks for.'),
    redirectUri: text.optional().describe('A fixed loopback address for the browser to come back to.'),
    resource: z
      .union([text.min(1), z.literal(false)], 'must be text or false')
      .optional()
      .describe('What to send as `resource`, or false for nothing.'),
    issuer: text.optional().describe('The issuer to use, whatever the server names.'),
    perUser: z.boolean().optional().describe("Each of a team's members signs in for themselves."),
    assumePkce: z.boolean().optional().describe('Go on with an issuer whose metadata does not mention PKCE.'),
  })
  .refine(({ clientId, clientSecret }) => !clientSecret || clientId, 'needs "clientId" beside "clientSecret"')
  .refine(
    ({ grant, clientSecret }) => grant !== 'client_credentials' || clientSecret,
    'needs "clientId" and "clientSecret" for this grant',
  );

/** An entry has exactly one of these keys, and with it only the keys that it lists. */
const KEYS_BY_KIND = {
  command: ['args', 'env', 'cwd'],
  url: ['headers', 'headersCommand', 'auth', 'oauth'],
  builtin: ['env', 'options'],
} as const;

export const KIND_KEYS = Object.keys(KEYS_BY_KIND) as (keyof typeof KEYS_BY_KIND)[];

/** Each editor has its own name for the list of tools that are off, and for the list of the only ones that are on. */
export const TOOL_LISTS = {
  off: ['disabledTools', 'excludeTools', 'disabled_tools'],
  only: ['includeTools', 'enabledTools', 'enabled_tools'],
} as const;

const toolsOff = z.array(text).nullish().describe('Tools that are switched off, by name or with *.');
const onlyTools = z.array(text).nullish().describe('The only tools that are switched on, by name or with *.');

export const entrySchema = z
  .strictObject({
    command: text.min(1).optional().describe('The program that runs a local server. It is not passed to a shell.'),
    args: z.array(scalar.transform(String)).optional().describe("The program's arguments."),
    env: z
      .record(
        z.string().regex(/^[^=\0]+$/, 'is not a valid name for a variable'),
        z.union([scalar, z.null()], 'must be text in quotes'),
      )
      .optional()
      .describe('Variables for the program, on top of a safe base environment.'),
    envFile: text
      .min(1)
      .optional()
      .describe('A file of NAME=value lines, for the program and for ${NAME} in this entry.'),
    cwd: text.min(1).optional().describe('Where the program runs. Default: the project, or the workspace.'),
    url: text.min(1).optional().describe('The address of a remote server.'),
    headers: z
      .record(z.string().regex(/^[\w!#$%&'*+.^`|~-]+$/, 'is not a valid name for a header'), scalar.transform(String))
      .optional()
      .describe('Sent with every request to a remote server.'),
    headersCommand: z
      .union(
        [text.min(1), z.array(text).min(1)],
        'must be a line for the shell, or a list of a program and its arguments',
      )
      .optional()
      .describe('Prints a JSON object of headers. It is run again when the server answers 401.'),
    auth: z.literal('oauth').optional().describe('The server needs `gateway authorize`.'),
    oauth: oauth.optional().describe('How to sign in, where the defaults do not do.'),
    builtin: z.enum(BUILTINS).optional().describe('A server that comes with the gateway, and runs inside it.'),
    options: builtinOptionsSchema.optional().describe('Settings of a built-in server.'),
    type: z
      .enum(['http', 'sse', 'stdio', 'streamable-http', 'streamableHttp'])
      .optional()
      .describe('The transport of a remote server. Detected when absent.'),
    description: z.string().optional().describe('A note for people.'),
    namespace: z
      .boolean()
      .optional()
      .describe("With false, its tools and prompts keep their names, as a team's gateway should."),
    disabled: z.boolean().optional().describe('Keeps the entry without offering the server.'),
    enabled: z.boolean().optional().describe('With false, the same as "disabled": true.'),
    tools: toolOverridesSchema
      .optional()
      .describe(
        "Switches off, renames or redescribes tools, or fixes their arguments, by the server's name or a glob.",
      ),
    disabledTools: toolsOff,
    excludeTools: toolsOff,
    disabled_tools: toolsOff,
    includeTools: onlyTools,
    enabledTools: onlyTools,
    enabled_tools: onlyTools,
    ...behaviour,
  })
  .superRefine((entry, context) => {
    const fail = (message: string, ...path: string[]): void => context.addIssue({ code: 'custom', message, path });
    const [kind, other] = KIND_KEYS.filter((key) => entry[key] !== undefined);
    if (other) return fail(`has both "${kind}" and "${other}": keep one`);
    if (!kind) return fail('needs "command" for a local server, "url" for a remote one, or "builtin"');
    if (entry.headersCommand && (entry.auth || entry.oauth))
      fail('cannot be used together with OAuth', 'headersCommand');
    const allowed = new Set<string>([...KEYS_BY_KIND[kind], ...(entry.headersCommand ? ['env'] : [])]);
    for (const key of new Set(Object.values(KEYS_BY_KIND).flat())) {
      const isSet = entry[key] !== undefined && JSON.stringify(entry[key]).length > 2;
      const owner = KIND_KEYS.find((one) => KEYS_BY_KIND[one].some((listed) => listed === key));
      if (isSet && !allowed.has(key)) fail(`applies only to a server with a "${owner}"`, key);
    }
    if (entry.sandbox && kind !== 'command') fail('applies only to a server with a "command"', 'sandbox');
    checkBuiltinOptions(entry, fail);
    if (entry.type && kind !== (entry.type === 'stdio' ? 'command' : 'url')) fail(`does not fit a ${kind}`, 'type');
  });

const count = z.int().min(1);

const limits = z.strictObject({
  messageSize: size.prefault('64MiB').describe('The largest message, in either direction.'),
  bufferSize: anySize
    .prefault('128MiB')
    .describe('How much all large messages together may hold. It counts as at least twice messageSize.'),
  nesting: count.min(8).max(1000).default(128).describe('How deeply a request or a tool definition may nest.'),
  listPages: count.default(1000).describe('How many pages of one list are read from a server.'),
  callsInFlight: count.default(4096).describe('How many requests may be under way at once.'),
  subscriptions: count.default(20_000).describe('How many listening streams and subscriptions may be open.'),
  inputRounds: count.default(32).describe('How many times one call may come back for input.'),
  inputTimeout: duration.prefault('10m').describe("How long a person has to answer a server's question."),
  approvalWait: duration.prefault('45s').describe('How long a call waits for a person to approve it.'),
  approvalTimeout: duration
    .prefault('1h')
    .describe('How long an approval can wait, first to be given and then to be used.'),
  pendingApprovals: count.default(200).describe("How many of one user's calls may be waiting for approval."),
  signInTimeout: duration.prefault('5m').describe('How long a link to sign in is valid.'),
  failedSignIns: count.default(10).describe('How many wrong tokens one address may send in a minute.'),
  storeGrace: duration
    .refine((time) => time >= 1000, 'must be at least 1s')
    .prefault('5m')
    .describe("How long members' tokens go on working while the database is unavailable."),
  serverProcesses: count.default(256).describe('How many local servers may be running. One member may have a quarter.'),
  sessions: count.default(10_000).describe('How many legacy HTTP sessions may be open.'),
  sessionTimeout: duration.prefault('2h').describe('How long a legacy HTTP session lasts with no request or stream.'),
  keepAlive: duration.prefault('15s').describe('How often a silent HTTP stream gets a comment.'),
  discoveryWait: duration.prefault('4s').describe('How long a list waits for servers seen for the first time.'),
  drainTimeout: duration.prefault('20s').describe('How long running calls get when the gateway stops.'),
  linger: duration
    .prefault('20s')
    .describe('How long shared servers, and a background gateway, outlast their last client.'),
  logSize: size.prefault('5MiB').describe('The size at which the log file is rotated.'),
});

const names = z.strictObject({
  prefix: z
    .string()
    .regex(/^[A-Za-z0-9_-]{0,12}$/, 'may hold only letters, digits, "-" and "_", up to 12 of them')
    .default('mcp__')
    .describe('Begins the name of every tool and prompt.'),
  maxLength: count.min(24).max(128).default(50).describe('Longer names are shortened.'),
});

const audit = z.strictObject({
  retention: period.prefault('30d').describe('How long a row is kept.'),
  maxRows: count.default(1_000_000).describe('How many rows are kept.'),
  arguments: z.boolean().default(true).describe('Whether arguments are recorded.'),
  argumentSize: size.prefault('4KiB').describe("How much of a call's arguments is recorded."),
});

export const exposeSchema = z.enum(['all', 'search', 'auto']);

const globs = z.array(
  z
    .string()
    .regex(/^!?[^[\]{}!][^[\]{}]*$/, 'must be a name, with * for any characters, and ! in front to leave it out'),
);

const profile = z.strictObject({
  servers: globs.optional().describe('The servers that it has. Default: all.'),
  tools: globs.optional().describe("The tools that it has, by the servers' own names. Default: all."),
});

const entries = z.record(z.string(), z.unknown()).optional();

/** What a project's file may hold. Entries are validated one by one later, so that a bad one affects no other. */
export const projectFileSchema = z.strictObject({
  $schema: z.string().optional(),
  servers: entries,
  mcpServers: entries,
  defaults: behaviourSchema.prefault({}).describe("Applies to this file's entries where they are silent."),
});

const registryUrl = z.url({ protocol: /^https?$/, error: 'must be an address that starts with https:// or http://' });

const registry = z.union(
  [registryUrl, z.strictObject({ url: registryUrl, headers: z.record(z.string(), text).optional() })],
  'must be an address that starts with https:// or http://, or an object with "url" and "headers"',
);

export const globalFileSchema = projectFileSchema.extend({
  expose: exposeSchema
    .default('all')
    .describe('List every tool, only those for searching, or the latter above 100 tools.'),
  names: names.prefault({}),
  profiles: z
    .record(z.string().regex(/^[\w.-]{1,128}$/, 'may hold only letters, digits, ".", "-" and "_"'), profile)
    .optional()
    .describe('Named subsets of the servers and tools, which a client chooses with --profile or ?profile=.'),
  registries: z
    .array(registry)
    .default(['https://registry.modelcontextprotocol.io'])
    .describe('The MCP registries that `gateway registry` and `gateway add --registry` use, in order.'),
  limits: limits.prefault({}),
  audit: audit.prefault({}),
  notify: notifySchema.optional().describe('Webhooks for waiting approvals, changed tools and failing servers.'),
  oidc: oidcSchema.optional().describe('Lets people in by the tokens of an identity provider.'),
});

export type ServerEntry = z.output<typeof entrySchema>;
export type Behaviour = z.output<typeof behaviourSchema>;
export type Expose = z.output<typeof exposeSchema>;
export type Profile = z.output<typeof profile>;
export type Limits = z.output<typeof limits>;
export type AuditSettings = z.output<typeof audit>;
export type NameSettings = z.output<typeof names>;
export type Settings = Omit<z.output<typeof globalFileSchema>, keyof z.output<typeof projectFileSchema>>;

export const DEFAULT_SETTINGS: Settings = globalFileSchema.parse({});

/** Used when the `audit` settings may not say what the user meant. It records no arguments and deletes no rows. */
export const CAUTIOUS_AUDIT: AuditSettings = {
  ...DEFAULT_SETTINGS.audit,
  arguments: false,
  retention: 50 * 365 * 86_400_000,
  maxRows: Number.MAX_SAFE_INTEGER,
};
