import * as z from 'zod';
import { KINDS, parsePolicyFile } from '../../../policy/file.ts';
import { AccessDenied } from '../../../protocol/access-denied.ts';
import { Json } from '../../../protocol/json.ts';
import type { Secrets } from '../../../system/secrets.ts';
import type { Inbox } from '../../approvals/inbox.ts';
import type { Audit } from '../../audit/audit.ts';
import { explain, type ExplainServices } from '../policy-tools/check.ts';
import { lintPolicies, type LintServices } from '../policy-tools/lint.ts';
import { replay, type ReplayServices } from '../policy-tools/replay.ts';
import { suggest } from '../policy-tools/suggest.ts';
import { review, type ReviewServices } from '../review.ts';
import { historyInput } from './audit.ts';
import {
  type AdminContext,
  type CallerServices,
  noInput,
  operationsUsing,
  recordAction,
  withCallerContext,
  withObservedContext,
} from './operation.ts';

export interface PolicyOperationServices
  extends CallerServices, ExplainServices, LintServices, ReplayServices, ReviewServices {
  inbox: Inbox;
  audit: Audit;
  secrets: Secrets;
}

const operation = operationsUsing<PolicyOperationServices>();

/** For callers who poll, and should not be sent megabytes of arguments each time. */
const brief = z.union([z.boolean(), z.stringbool()]).default(false).describe('Leave long arguments as an excerpt.');
const history = historyInput.shape;

function inboxOf({ services, caller, isOperator }: AdminContext<PolicyOperationServices>): Inbox {
  return services.inbox.of(caller.user, caller.teams, isOperator);
}

/** What an operator does about policy: settle approvals, review changed tools and try rules. */
export const POLICY_OPERATIONS = {
  approvals: operation({
    method: 'GET',
    path: '/api/approvals',
    summary: 'List the calls that wait for approval.',
    audience: 'members',
    input: z.object({ brief }),
    run: (context, input) => inboxOf(context).pending(input.brief),
  }),
  approval: operation({
    method: 'GET',
    path: '/api/approvals/one',
    summary: 'Give one approval, in whatever state.',
    audience: 'members',
    input: z.object({ id: z.string(), brief }),
    run: (context, input) => inboxOf(context).find(input.id, input.brief),
  }),
  answeredApprovals: operation({
    method: 'GET',
    path: '/api/approvals/answered',
    summary: 'List the latest 50 answered approvals, with excerpts of their arguments.',
    audience: 'members',
    input: z.object({
      only: z.enum(['unused', 'rejected']).optional().describe('Approvals that can still be withdrawn, or rejections.'),
    }),
    run: (context, { only }) => inboxOf(context).answered(only),
  }),
  watchApprovals: operation({
    method: 'POST',
    path: '/api/approvals/watch',
    summary: 'List them, and have calls wait for an answer for the next three seconds.',
    audience: 'members',
    input: z.object({ watcher: z.uuid(), leaving: z.boolean().default(false), brief }),
    run: async (context, input) => {
      await inboxOf(context).watch(input.watcher, input.leaving);
      return inboxOf(context).pending(input.brief);
    },
  }),
  settle: operation({
    method: 'POST',
    path: '/api/approvals/settle',
    summary: 'Approve or reject a waiting call. Rejecting also withdraws an approval that has not been used.',
    audience: 'members',
    input: z.object({
      id: z.string(),
      action: z.enum(['approve', 'reject']),
      always: z.boolean().optional(),
      note: z.string().max(1000).optional(),
    }),
    async run(context, { id, ...settlement }) {
      const { action, always, note } = settlement;
      try {
        const settled = await inboxOf(context).settle(id, { ...settlement, by: context.caller.user });
        const { user, server, tool } = settled;
        await recordAction(context, `approval.${action}`, { server, details: { id, user, tool, always, note } });
        return settled;
      } catch (error) {
        if (error instanceof AccessDenied)
          await recordAction(context, `approval.${action}`, {
            details: { id, reason: error.message },
            isRefused: true,
          });
        throw error;
      }
    },
  }),
  remembered: operation({
    method: 'GET',
    path: '/api/approvals/remembered',
    summary: 'List the "always" answers.',
    audience: 'members',
    input: noInput,
    run: (context) => inboxOf(context).remembered(),
  }),
  revoke: operation({
    method: 'POST',
    path: '/api/approvals/revoke',
    summary: 'Forget "always" answers, by id or by server.',
    audience: 'members',
    input: z.object({ which: z.string(), tool: z.string().optional() }),
    async run(context, input) {
      const revoked = await inboxOf(context).revoke(input.which, input.tool);
      for (const { id, user, server, tool } of revoked)
        await recordAction(context, 'approval.revoke', { server, details: { id, user, tool } });
      return revoked;
    },
  }),

  review: operation({
    method: 'POST',
    path: '/api/review',
    summary: "Show how a server's tools have changed, or accept the changes with that digest.",
    // `accept` is the digest of the changes that were shown, so that nothing is accepted unseen.
    input: z.object({ server: z.string(), accept: z.string().optional() }),
    run: (context, { server, accept }) =>
      withObservedContext(context, async (callerContext) => {
        const result = await review(context.services, callerContext, server, accept);
        const tools = result.changes.map(({ tool }) => tool);
        if (result.accepted && tools.length > 0)
          await recordAction(context, 'review.accept', { server, details: { tools, digest: result.digest } });
        return result;
      }),
  }),

  check: operation({
    method: 'POST',
    path: '/api/policy/check',
    summary: 'Explain the decision for a call.',
    input: z.object({
      kind: z.enum(KINDS).default('call'),
      server: z.string(),
      name: z.string(),
      arguments: z.string().default('{}'),
    }),
    run: (context, { arguments: args, ...query }) =>
      withCallerContext(context, async (callerContext) =>
        context.services.secrets.redactAll(await explain(context.services, callerContext, query, new Json(args).value)),
      ),
  }),
  lint: operation({
    method: 'POST',
    path: '/api/policy/lint',
    summary: 'Find broken, shadowed and unmatched rules.',
    input: noInput,
    run: (context) => withObservedContext(context, (callerContext) => lintPolicies(context.services, callerContext)),
  }),
  replay: operation({
    method: 'POST',
    path: '/api/policy/replay',
    summary: 'Show which recorded calls a proposed policy would decide differently.',
    // `file` is where the text is or would be saved. Handler paths are relative to it.
    input: z.object({ ...history, text: z.string(), file: z.string(), replaces: z.string().optional() }),
    run: async ({ services, caller }, { text, file, replaces = services.locations.policy, ...filter }) => {
      const content = parsePolicyFile(text, file, replaces === services.locations.policy);
      return replay(services, caller, { content, file, replaces }, await services.audit.read(filter));
    },
  }),
  suggest: operation({
    method: 'GET',
    path: '/api/policy/suggest',
    summary: 'Draft the narrowest rules that cover what was approved.',
    input: z.object(history),
    run: async ({ services }, filter) => suggest(await services.audit.read({ ...filter, approved: true })),
  }),
};
