import * as z from 'zod';
import { SECRET_NAME } from '../../config/variables.ts';
import { LONGEST_SECRET } from '../../connectors/vault/stored-secrets.ts';
import { awaitOwn, beginOwn, isOwnAuthorization, isPerUser, listSignIns, withOwnServer } from '../own-sign-ins.ts';
import {
  type AdminContext,
  nothing,
  operation,
  placementNamed,
  withObservedProfile,
  withProfile,
} from './operation.ts';

const named = z.object({ server: z.string() });
const attempt = z.object({ id: z.string() });
const secret = z.object({ name: z.string().regex(SECRET_NAME) });

/** A member's sign-in to a `perUser` server is their own, and no other is theirs to touch unless they are an operator. */
async function concernsOwn(context: AdminContext, server: string): Promise<boolean> {
  if (!context.isOperator) return true;
  if (!context.caller.isMember) return false;
  return withProfile(context, async (profile) => isPerUser(placementNamed(profile, server)));
}

/** Signing in to servers, and the secrets in the vault. No operation gives a value back. */
export const AUTH_OPERATIONS = {
  signIns: operation({
    method: 'GET',
    path: '/api/sign-ins',
    summary: 'List the servers to which the asker signs in for themselves, each with the link for that.',
    audience: 'members',
    input: nothing,
    output: z.array(z.object({ server: z.string(), signedIn: z.boolean(), url: z.string().nullable() })),
    run: (context) => listSignIns(context.gateway, context),
  }),
  authorize: operation({
    method: 'POST',
    path: '/api/authorizations',
    summary: 'Begin a sign-in to a server. A member may begin only their own.',
    audience: 'members',
    input: named.extend({ way: z.enum(['browser', 'device']).default('browser') }),
    async run(context, { server, way }) {
      const { gateway } = context;
      if (await concernsOwn(context, server)) return beginOwn(gateway, context, server);
      return withObservedProfile(context, (profile) =>
        gateway.authorizations.begin(placementNamed(profile, server), way),
      );
    },
  }),
  pasteRedirect: operation({
    method: 'POST',
    path: '/api/authorizations/paste',
    summary: 'Finish a sign-in with the address that the browser ended on.',
    input: attempt.extend({ address: z.string() }),
    run: async ({ gateway }, { id, address }) => gateway.authorizations.paste(id, address),
  }),
  awaitSignIn: operation({
    method: 'POST',
    path: '/api/authorizations/wait',
    summary: 'Wait for a sign-in. Ask again while the answer has `isPending`.',
    audience: 'members',
    input: attempt,
    async run(context, { id }) {
      const { gateway, cancellation, isOperator } = context;
      if (!isOperator || isOwnAuthorization(id)) return awaitOwn(gateway, context, id, cancellation);
      return gateway.authorizations.wait(id, cancellation);
    },
  }),
  logout: operation({
    method: 'POST',
    path: '/api/logout',
    summary: "Revoke and forget a server's tokens. A member may end only their own sign-in.",
    audience: 'members',
    input: named,
    async run(context, { server }) {
      const { gateway } = context;
      if (await concernsOwn(context, server))
        return withOwnServer(gateway, context, server, (placement) => gateway.authorizations.logout(placement));
      return withObservedProfile(context, (profile) => gateway.authorizations.logout(placementNamed(profile, server)));
    },
  }),

  secrets: operation({
    method: 'GET',
    path: '/api/secrets',
    summary: 'List the names of the stored secrets.',
    input: nothing,
    run: ({ gateway }) => gateway.storedSecrets.list(),
  }),
  setSecret: operation({
    method: 'POST',
    path: '/api/secrets/set',
    summary: 'Store a secret.',
    input: secret.extend({ value: z.string().min(1).max(LONGEST_SECRET) }),
    run: async ({ gateway }, { name, value }) => {
      await gateway.storedSecrets.set(name, value);
      await gateway.vaultWatch.check();
      return gateway.vault.status(false);
    },
  }),
  removeSecret: operation({
    method: 'POST',
    path: '/api/secrets/remove',
    summary: 'Forget a secret.',
    input: secret,
    run: async ({ gateway }, { name }) => {
      await gateway.storedSecrets.remove(name);
      await gateway.vaultWatch.check();
    },
  }),
  // The one way to be rid of a sign-in whose entry has changed or gone, which would bar a new key for ever.
  resetVault: operation({
    method: 'POST',
    path: '/api/secrets/reset',
    summary: 'Forget every secret and sign-in.',
    input: nothing,
    run: async ({ gateway }) => {
      const removed = await gateway.vault.clear();
      await gateway.vaultWatch.check();
      return { removed };
    },
  }),
};
