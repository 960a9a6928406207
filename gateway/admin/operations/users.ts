import * as z from 'zod';
import { userName } from '../../../config/identities.ts';
import { UserError } from '../../../system/error-text.ts';
import type { Audit } from '../../audit/audit.ts';
import type { IdentityCache } from '../../identity/identity-cache.ts';
import type { Users } from '../../identity/users.ts';
import { type Offboarding, removalSchema } from '../offboarding.ts';
import { noInput, operationsUsing, recordAction } from './operation.ts';

export interface UserOperationServices {
  users: Users;
  identityCache: IdentityCache;
  offboarding: Offboarding;
  audit: Audit;
}

const operation = operationsUsing<UserOperationServices>();

const time = z.iso.datetime().nullable();
const named = z.object({ name: userName });

export const USER_OPERATIONS = {
  users: operation({
    method: 'GET',
    path: '/api/users',
    summary: 'List everyone who has had a token or has come through the identity provider.',
    input: noInput,
    output: z.array(
      z.object({
        name: z.string(),
        state: z.enum(['active', 'no access', 'removed', 'being removed']),
        teams: z.array(z.string()),
        operator: z.boolean().describe("Whether they have an operator's token."),
        tokens: z.int(),
        provider: z.enum(['allowed', 'blocked']).nullable(),
        lastSeenAt: time,
        removedAt: time,
        removedBy: z.string().nullable(),
      }),
    ),
    run: ({ services }) => services.users.list(),
  }),
  removeUser: operation({
    method: 'POST',
    path: '/api/users/remove',
    summary: "End a user's access on every replica, revoke their sign-ins, and delete what the gateway keeps for them.",
    input: named.extend({ force: z.boolean().default(false).describe('Go on even if the name is not known.') }),
    output: removalSchema,
    async run(context, { name, force }) {
      const { users, offboarding } = context.services;
      // Their own request would be cut off with the rest, and they would never see the result.
      if (context.caller.isMember && context.caller.user === name)
        throw new UserError('You cannot remove yourself. Ask another operator.');
      // A mistyped name must not look like a removal.
      if (!force && !(await users.find(name)))
        throw new UserError(
          `There is no user "${name}". \`gateway user list\` shows the names. To block this name anyway, add --force.`,
        );
      let removal: z.output<typeof removalSchema> | undefined;
      try {
        return (removal = await offboarding.remove(name, context.caller.user));
      } finally {
        await recordAction(context, 'user.remove', { details: removal ?? { user: name, isFinished: false } });
      }
    },
  }),
  readmitUser: operation({
    method: 'POST',
    path: '/api/users/readmit',
    summary: "Accept the identity provider's new tokens for a removed user's name again.",
    input: named,
    async run(context, { name }) {
      await context.services.users.readmit(name);
      await context.services.identityCache.changed();
      await recordAction(context, 'user.readmit', { details: { user: name } });
    },
  }),
};
