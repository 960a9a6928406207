import * as z from 'zod';
import { withoutSecrets } from '../../../config/editors/inline-secrets.ts';
import { readTextFile } from '../../../config/text-file.ts';
import { PRODUCT } from '../../../system/product.ts';
import type { Secrets } from '../../../system/secrets.ts';
import { type AuditRow, forMember, AUDIT_OUTCOMES, type InFlightRow } from '../../audit/rows.ts';
import { type AuditFilter, AUDIT_SUBJECTS } from '../../audit/table.ts';
import { type Usage, usageSchema } from '../../audit/usage.ts';
import type { CallerContext } from '../../catalog/caller-contexts.ts';
import { isPerUser } from '../../sign-ins/per-user.ts';
import { draftResultSchema, type DraftServices, policyFileOf, teamsOf, tryDraft } from '../console-support/draft.ts';
import { logLineSchema, serverLog } from '../console-support/server-log.ts';
import { serverNamed } from '../switches/change.ts';
import { type AuditOperationServices, permittedFilter } from './audit.ts';
import { type AdminContext, type CallerServices, noInput, operationsUsing, withObservedContext } from './operation.ts';

export interface ConsoleOperationServices extends CallerServices, DraftServices, AuditOperationServices {
  usage: Usage;
  secrets: Secrets;
}

const operation = operationsUsing<ConsoleOperationServices>();

const SEARCH_TIMEOUT_MS = 200;
const MAX_DRAFT_LENGTH = 1024 * 1024;

const whole = z.coerce.number().int().min(0);
const pageSize = whole.min(1).max(500).default(100);
const word = z
  .string()
  .max(500)
  .regex(/^[^\0]*$/)
  .optional();

function builtins({ snapshot }: CallerContext, kind: string): string[] {
  return [...snapshot.bindings.values()]
    .filter(({ server: { target } }) => target.kind === 'builtin' && target.builtin === kind)
    .map(({ server }) => server.name);
}

/** A listed name may be renamed, shortened or given another prefix, while the log has the server's own name. */
function toolFilter(
  context: AdminContext<CallerServices>,
  text: string,
  server: string | undefined,
): Promise<Pick<AuditFilter, 'server' | 'tool' | 'text'>> {
  return withObservedContext(context, async (callerContext) => {
    const routing = await callerContext.view().stored();
    const route = routing.routes('tools').get(text);
    if (route && (server ?? route.server) === route.server) return { server: route.server, tool: route.name };
    // The console itself shows a name as "server / tool".
    return { text: text.replace(' / ', '__') };
  });
}

/** What the console's views need beyond what the commands do. */
export const CONSOLE_OPERATIONS = {
  overview: operation({
    method: 'GET',
    path: '/api/overview',
    summary: 'The version, the teams that have a policy, and which built-in servers are enabled.',
    audience: 'members',
    input: noInput,
    output: z.object({
      version: z.string(),
      teams: z.array(z.string()),
      workspaces: z.array(z.string()).describe('Those that an operator can name in `workspace`.'),
      colonies: z.array(z.string()).describe('The entries of the built-in Colony.'),
      hasCommunity: z.boolean(),
      hasSignIns: z.boolean().describe('Whether the page of own sign-ins is offered.'),
    }),
    run: (context) =>
      withObservedContext(context, async (callerContext) => ({
        version: PRODUCT.version,
        teams: context.isOperator ? await teamsOf(context.services.locations) : [],
        workspaces: context.isOperator ? context.services.callerContexts.workspaces : [],
        colonies: context.isOperator ? builtins(callerContext, 'colony') : [],
        hasCommunity: builtins(callerContext, 'community').length > 0,
        hasSignIns:
          !context.isOperator ||
          [...callerContext.snapshot.bindings.values()].some(
            (binding) => isPerUser(binding) || binding.server.userSecrets,
          ),
      })),
  }),
  usage: operation({
    method: 'GET',
    path: '/api/usage',
    summary: 'Calls and latency over the last hour or day, in all and by server.',
    input: z.object({ period: z.enum(['hour', 'day']).default('hour'), server: word }),
    output: usageSchema,
    run: async ({ services }, { period, server }) => {
      await services.audit.flush();
      return services.usage.report(period, server);
    },
  }),
  serverLog: operation({
    method: 'GET',
    path: '/api/server-log',
    summary: "The last lines of a server's stderr, and of what the gateway logged about it.",
    input: z.object({ server: z.string(), limit: pageSize }),
    output: z.array(logLineSchema),
    run: ({ services }, { server, limit }) => serverLog(services.locations.log, server, limit),
  }),
  serverCommand: operation({
    method: 'GET',
    path: '/api/server-command',
    summary: "The command or the address in a server's entry, as it is written, with secrets masked.",
    input: z.object({ server: z.string() }),
    output: z.object({ command: z.array(z.string()).nullable(), url: z.string().nullable() }),
    run: (context, { server }) =>
      withObservedContext(context, async (callerContext) => {
        const { command, args = [], url } = serverNamed(callerContext, server).written.entry ?? {};
        const shown = withoutSecrets({ command, args, url }, () => 'hidden') as { args: string[]; url?: string };
        return context.services.secrets.redactAll({
          command: command ? [command, ...shown.args] : null,
          url: shown.url ?? null,
        });
      }),
  }),
  activity: operation({
    method: 'GET',
    path: '/api/activity',
    summary: 'A page of the audit log, from a search of bounded time that says where to go on.',
    audience: 'members',
    input: z.object({
      server: word,
      of: z.enum(AUDIT_SUBJECTS).optional().describe('Calls (the default), administration, or both.'),
      text: word.describe("A tool's listed name, or a part of `mcp__server__tool`."),
      user: word.describe("A part of the user's name."),
      answer: z.enum(['approved', 'rejected']).optional().describe('Only what a person answered in this way.'),
      decision: z.enum(['approve', 'reject', 'ask']).optional(),
      outcome: z.enum(AUDIT_OUTCOMES).optional(),
      after: whole.optional(),
      before: whole.optional(),
      limit: pageSize,
    }),
    output: z.object({
      rows: z.array(z.custom<AuditRow>().meta({ type: 'object' })).describe('As /api/audit gives them, newest first.'),
      underWay: z.array(z.custom<InFlightRow>().meta({ type: 'object' })).describe('The calls that have not ended.'),
      oldest: z.int().describe('The `before` with which to go on.'),
      newest: z.int().describe('The `after` with which to follow the log.'),
      hasMore: z.boolean(),
    }),
    run: async (context, { text, user, answer, ...filter }) => {
      const { services, isOperator } = context;
      // A read first writes the rows that are waiting, and deletes those past the retention period.
      await services.audit.read({ limit: 1 });
      const own = await permittedFilter(context, {
        ...filter,
        ...(text !== undefined && (await toolFilter(context, text, filter.server))),
        userText: isOperator ? user : undefined,
        approved: answer === 'approved',
        rejected: answer === 'rejected',
      });
      const page = await services.audit.search(own, SEARCH_TIMEOUT_MS);
      const underWay = await services.audit.inFlight(own);
      if (isOperator) return { ...page, underWay };
      return { ...page, rows: page.rows.map(forMember), underWay: underWay.map(forMember) };
    },
  }),
  policyFile: operation({
    method: 'GET',
    path: '/api/policy/file',
    summary: "The text of the global policy file, or of a team's.",
    input: z.object({ of: word }),
    output: z.object({ file: z.string(), text: z.string().nullable().describe('Null if there is no such file yet.') }),
    run: async ({ services }, { of }) => {
      const file = await policyFileOf(services.locations, of);
      const text = readTextFile(file)?.text;
      return { file, text: text === undefined ? null : services.secrets.redact(text) };
    },
  }),
  draft: operation({
    method: 'POST',
    path: '/api/policy/draft',
    summary: "What a draft of the global policy file, or of a team's, would change for the latest calls.",
    input: z.object({
      of: word,
      text: z.string().max(MAX_DRAFT_LENGTH),
      limit: whole.min(1).max(100_000).default(10_000),
    }),
    output: draftResultSchema,
    run: async ({ services, caller }, { of, ...draft }) =>
      tryDraft(services, caller, { ...draft, file: await policyFileOf(services.locations, of) }),
  }),
};
