import * as z from 'zod';
import { SECRET_NAME } from '../../config/variables.ts';
import { LONGEST_SECRET } from '../../connectors/vault/stored-secrets.ts';
import { nothing, operation, placementNamed, withObservedProfile } from './operation.ts';

const named = z.object({ server: z.string() });
const attempt = z.object({ id: z.string() });
const secret = z.object({ name: z.string().regex(SECRET_NAME) });

/** Signing in to servers, and the secrets in the vault. No operation gives a value back. */
export const AUTH_OPERATIONS = {
  authorize: operation({
    method: 'POST',
    path: '/api/authorizations',
    input: named.extend({ way: z.enum(['browser', 'device']).default('browser') }),
    run: (context, { server, way }) =>
      withObservedProfile(context, (profile) =>
        context.gateway.authorizations.begin(placementNamed(profile, server), way),
      ),
  }),
  pasteRedirect: operation({
    method: 'POST',
    path: '/api/authorizations/paste',
    input: attempt.extend({ address: z.string() }),
    run: async ({ gateway }, { id, address }) => gateway.authorizations.paste(id, address),
  }),
  // Whoever waits owns the link: when they leave, it stops working.
  awaitSignIn: operation({
    method: 'POST',
    path: '/api/authorizations/wait',
    input: attempt,
    run: ({ gateway, cancellation }, { id }) => {
      cancellation.onCancel(() => void gateway.authorizations.cancel(id));
      return gateway.authorizations.wait(id);
    },
  }),
  logout: operation({
    method: 'POST',
    path: '/api/logout',
    input: named,
    run: (context, { server }) =>
      withObservedProfile(context, (profile) => context.gateway.authorizations.logout(placementNamed(profile, server))),
  }),

  secrets: operation({
    method: 'GET',
    path: '/api/secrets',
    input: nothing,
    run: ({ gateway }) => gateway.storedSecrets.list(),
  }),
  setSecret: operation({
    method: 'POST',
    path: '/api/secrets/set',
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
    input: nothing,
    run: async ({ gateway }) => {
      const removed = await gateway.vault.clear();
      await gateway.vaultWatch.check();
      return { removed };
    },
  }),
};
