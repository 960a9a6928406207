import * as z from 'zod';
import type { Audit } from '../../audit/audit.ts';
import type { Authorizations } from '../../sign-ins/authorizations.ts';
import { isOwnAuthorization, isPerUser, type PerUserSignIns } from '../../sign-ins/per-user.ts';
import {
  type AdminContext,
  bindingNamed,
  type CallerServices,
  noInput,
  operationsUsing,
  recordAction,
  withCallerContext,
  withObservedContext,
} from './operation.ts';

export interface SignInOperationServices extends CallerServices {
  authorizations: Authorizations;
  perUserSignIns: PerUserSignIns;
  audit: Audit;
}

const operation = operationsUsing<SignInOperationServices>();

const named = z.object({ server: z.string() });
const attempt = z.object({ id: z.string() });

/**
 * Whether the request is about the requester's own sign-in to a `perUser` server. Only an operator may change any other
 * sign-in.
 */
async function concernsOwn(context: AdminContext<SignInOperationServices>, server: string): Promise<boolean> {
  if (!context.isOperator) return true;
  if (!context.caller.isMember) return false;
  return withCallerContext(context, async (callerContext) => isPerUser(bindingNamed(callerContext, server)));
}

/** Signing in to servers. */
export const SIGN_IN_OPERATIONS = {
  signIns: operation({
    method: 'GET',
    path: '/api/sign-ins',
    summary: 'List the servers to which the asker signs in for themselves, each with the link for that.',
    audience: 'members',
    input: noInput,
    output: z.array(z.object({ server: z.string(), signedIn: z.boolean(), url: z.string().nullable() })),
    run: (context) => context.services.perUserSignIns.list(context),
  }),
  authorize: operation({
    method: 'POST',
    path: '/api/authorizations',
    summary: 'Begin a sign-in to a server. A member may begin only their own.',
    audience: 'members',
    input: named.extend({ way: z.enum(['browser', 'device']).default('browser') }),
    async run(context, { server, way }) {
      const { services } = context;
      if (await concernsOwn(context, server)) return services.perUserSignIns.begin(context, server);
      const authorization = await withObservedContext(context, (callerContext) =>
        services.authorizations.begin(bindingNamed(callerContext, server), way),
      );
      await recordAction(context, 'server.authorize', { server });
      return authorization;
    },
  }),
  pasteRedirect: operation({
    method: 'POST',
    path: '/api/authorizations/paste',
    summary: 'Finish a sign-in with the address that the browser ended on.',
    input: attempt.extend({ address: z.string() }),
    run: async ({ services }, { id, address }) => services.authorizations.paste(id, address),
  }),
  awaitSignIn: operation({
    method: 'POST',
    path: '/api/authorizations/wait',
    summary: 'Wait for a sign-in. Ask again while the answer has `isPending`.',
    audience: 'members',
    input: attempt.extend({ keep: z.boolean().optional().describe('The sign-in goes on if this request is dropped.') }),
    async run(context, { id, keep }) {
      const { services, cancellation, isOperator } = context;
      if (!isOperator || isOwnAuthorization(id)) return services.perUserSignIns.wait(context, id, cancellation);
      return services.authorizations.wait(id, cancellation, keep);
    },
  }),
  cancelSignIn: operation({
    method: 'POST',
    path: '/api/authorizations/cancel',
    summary: 'End a sign-in that has not finished, so that its link stops working.',
    input: attempt,
    // The link for a person's own sign-in is always the same, and nothing is kept for it.
    run: async ({ services }, { id }) => (isOwnAuthorization(id) ? undefined : services.authorizations.cancel(id)),
  }),
  logout: operation({
    method: 'POST',
    path: '/api/logout',
    summary: "Revoke and forget a server's tokens. A member may end only their own sign-in.",
    audience: 'members',
    input: named,
    async run(context, { server }) {
      const { services } = context;
      const own = await concernsOwn(context, server);
      const outcome = await (own
        ? services.perUserSignIns.withOwnServer(context, server, (binding) => services.authorizations.logout(binding))
        : withObservedContext(context, (callerContext) =>
            services.authorizations.logout(bindingNamed(callerContext, server)),
          ));
      if (outcome.wasSignedIn)
        await recordAction(context, 'server.logout', { server, details: { own, revoked: outcome.revoked } });
      return outcome;
    },
  }),
};
