import * as z from 'zod';
import { teamName, userName } from '../../../config/identities.ts';
import type { Limits } from '../../../config/servers-schema.ts';
import { period } from '../../../config/units.ts';
import { UserError } from '../../../system/error-text.ts';
import type { Log } from '../../../system/log.ts';
import type { Audit } from '../../audit/audit.ts';
import type { BrowserSessions } from '../../identity/browser-sessions.ts';
import type { Grant } from '../../identity/principal.ts';
import type { Tokens } from '../../identity/tokens.ts';
import type { Users } from '../../identity/users.ts';
import { noInput, operationsUsing, recordAction } from './operation.ts';

export interface IdentityOperationServices {
  tokens: Tokens;
  users: Users;
  audit: Audit;
  browserSessions: BrowserSessions;
  log: Log;
  limits: () => Limits;
  hasTeam: (team: string) => boolean;
  consoleUrl: () => Promise<string | undefined>;
}

const operation = operationsUsing<IdentityOperationServices>();

const MAX_TOKEN_LIFETIME_MS = 36_500 * 86_400_000;

const token = z.object({
  id: z.string(),
  user: z.string(),
  teams: z.array(z.string()),
  operator: z.boolean(),
  readOnly: z.boolean(),
  issuedBy: z.string().nullable(),
  createdAt: z.iso.datetime(),
  lastUsedAt: z.iso.datetime().nullable().describe('It may be up to a minute behind.'),
  expiresAt: z.iso.datetime().nullable(),
  expired: z.boolean(),
});

export const IDENTITY_OPERATIONS = {
  createToken: operation({
    method: 'POST',
    path: '/api/tokens',
    summary: 'Issue a token. Its text is given this once.',
    input: z.object({
      user: userName,
      teams: z.array(teamName).max(100).default([]),
      operator: z.boolean().default(false),
      readOnly: z.boolean().default(false).describe('It can only read the metrics and the audit log.'),
      expires: period
        .refine((time) => time > 0 && time <= MAX_TOKEN_LIFETIME_MS, 'must be from 1ms to 36500d')
        .optional(),
    }),
    output: token.extend({
      token: z.string(),
      teamsWithoutFile: z.array(z.string()),
      isReturning: z.boolean().describe('Whether the name has been used, had no token left, and was not removed.'),
    }),
    async run(context, { expires, ...request }) {
      const { services, caller } = context;
      if (request.readOnly && (request.operator || request.teams.length > 0))
        throw new UserError("A read-only token cannot also be an operator's, or be in a team.");
      const known = await services.users.find(request.user);
      const isReturning =
        typeof known?.last_seen_at === 'number' &&
        known.last_seen_at > (known.removed_at ?? 0) &&
        known.provider_teams === null &&
        !(await services.tokens.users()).includes(request.user);
      const created = await services.tokens.create({ ...request, lifetime: expires, issuedBy: caller.user });
      await recordAction(context, 'token.create', {
        details: { id: created.id, ...request, expiresAt: created.expiresAt },
      });
      services.log.info({ id: created.id, ...request, by: caller.user }, 'Issued a token.');
      return { ...created, isReturning, teamsWithoutFile: created.teams.filter((team) => !services.hasTeam(team)) };
    },
  }),
  tokens: operation({
    method: 'GET',
    path: '/api/tokens',
    summary: 'List the tokens, without their text.',
    input: noInput,
    output: z.array(token),
    run: ({ services }) => services.tokens.list(),
  }),
  revokeToken: operation({
    method: 'POST',
    path: '/api/tokens/revoke',
    summary: 'Revoke a token, and cut its open streams on every replica.',
    input: z.object({ id: z.string().regex(/^[^\0]*$/) }),
    output: token,
    async run(context, { id }) {
      const { services, caller } = context;
      const revoked = await services.tokens.revoke(id);
      await recordAction(context, 'token.revoke', { details: { id, user: revoked.user } });
      services.log.info({ id, user: revoked.user, by: caller.user }, 'Revoked a token.');
      return revoked;
    },
  }),
  consoleLink: operation({
    method: 'POST',
    path: '/api/console-link',
    summary: 'Make a link that signs one browser in to the console as the asker.',
    audience: 'members',
    input: noInput,
    output: z.object({ url: z.url(), expiresAt: z.iso.datetime() }),
    async run({ services, host, caller: { user, teams, workspace }, grant }) {
      const address = await services.consoleUrl();
      if (!address) throw new UserError('No gateway is running. Start one with `gateway serve`.');
      host?.expectConsole();
      const { signInTimeout } = services.limits();
      const own: Grant = {
        source: 'control socket',
        user,
        teams: [...teams],
        workspace,
        isOperator: true,
        expiresAt: null,
      };
      // A browser sends a fragment to no server, so the secret appears in no proxy's log.
      const secret = await services.browserSessions.createLink(grant ?? own, signInTimeout);
      return { url: `${address}#link=${secret}`, expiresAt: new Date(Date.now() + signInTimeout).toISOString() };
    },
  }),
};
