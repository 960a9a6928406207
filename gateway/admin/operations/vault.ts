import * as z from 'zod';
import { secretNamesIn } from '../../../config/user-variables.ts';
import { SECRET_NAME } from '../../../config/variables.ts';
import { MAX_SECRET_LENGTH, type StoredSecrets } from '../../../connectors/vault/stored-secrets.ts';
import { NOT_A_USER_SECRET, USER_SECRET, type UserSecrets } from '../../../connectors/vault/user-secrets.ts';
import type { Rotation, Vault } from '../../../connectors/vault/vault.ts';
import { AccessDenied } from '../../../protocol/access-denied.ts';
import { UserError } from '../../../system/error-text.ts';
import type { Audit } from '../../audit/audit.ts';
import { mayUse } from '../../catalog/visibility.ts';
import type { VaultWatch } from '../../sign-ins/vault-watch.ts';
import {
  type AdminContext,
  type CallerServices,
  noInput,
  operationsUsing,
  recordAction,
  withCallerContext,
} from './operation.ts';

export interface VaultOperationServices extends CallerServices {
  storedSecrets: StoredSecrets;
  userSecrets: UserSecrets;
  vault: Vault;
  vaultWatch: VaultWatch;
  audit: Audit;
  rotateVaultKey: () => Promise<Rotation>;
}

const operation = operationsUsing<VaultOperationServices>();

const secret = z.object({ name: z.string().regex(SECRET_NAME) });

const userSecretSchema = z.object({
  name: z.string(),
  servers: z.array(z.string()).describe('The servers that ask for it.'),
  updatedAt: z.iso.datetime().nullable().describe('Null if it is not set.'),
  isAlsoShared: z.boolean().describe('For operators: whether an entry also has ${secret:NAME} with this name.'),
});

function memberOf({ caller }: AdminContext<unknown>): string | undefined {
  return caller.isMember ? caller.user : undefined;
}

/** The secrets that the requester has set, and those that a server which they may use asks for. */
function listUserSecrets(context: AdminContext<VaultOperationServices>): Promise<z.output<typeof userSecretSchema>[]> {
  return withCallerContext(context, async (callerContext) => {
    const view = callerContext.view();
    await view.stored();
    const stored = await context.services.userSecrets.list(memberOf(context));
    const servers = new Map([...stored.keys()].map((name) => [name, [] as string[]]));
    const shared = new Set<string>();
    for (const [server, { written }] of view.snapshot.config.configuredServers) {
      if (!written.entry || !(context.isOperator || mayUse(view, server))) continue;
      for (const name of secretNamesIn(written.entry, 'userSecret'))
        servers.set(name, [...(servers.get(name) ?? []), server]);
      if (context.isOperator) for (const name of secretNamesIn(written.entry, 'secret')) shared.add(name);
    }
    return [...servers.keys()].toSorted().map((name) => ({
      name,
      servers: servers.get(name) ?? [],
      updatedAt: stored.get(name) ?? null,
      isAlsoShared: shared.has(name),
    }));
  });
}

/** The secrets in the vault, and its key. No operation gives a value back. */
export const VAULT_OPERATIONS = {
  secrets: operation({
    method: 'GET',
    path: '/api/secrets',
    summary: 'List the names of the stored secrets.',
    input: noInput,
    run: ({ services }) => services.storedSecrets.list(),
  }),
  setSecret: operation({
    method: 'POST',
    path: '/api/secrets/set',
    summary: 'Store a secret.',
    input: secret.extend({ value: z.string().min(1).max(MAX_SECRET_LENGTH) }),
    async run(context, { name, value }) {
      const { services } = context;
      await services.storedSecrets.set(name, value);
      await recordAction(context, 'secret.set', { details: { name } });
      await services.vaultWatch.check();
      return services.vault.status(false);
    },
  }),
  removeSecret: operation({
    method: 'POST',
    path: '/api/secrets/remove',
    summary: 'Forget a secret.',
    input: secret,
    async run(context, { name }) {
      await context.services.storedSecrets.remove(name);
      await recordAction(context, 'secret.remove', { details: { name } });
      await context.services.vaultWatch.check();
    },
  }),

  userSecrets: operation({
    method: 'GET',
    path: '/api/user-secrets',
    summary: "List the asker's own secrets, and those that servers ask them for.",
    audience: 'members',
    input: noInput,
    output: z.object({ isOperator: z.boolean(), secrets: z.array(userSecretSchema) }),
    run: async (context) => ({ isOperator: context.isOperator, secrets: await listUserSecrets(context) }),
  }),
  setUserSecret: operation({
    method: 'POST',
    path: '/api/user-secrets/set',
    summary: "Store the asker's own value for ${userSecret:NAME}.",
    audience: 'members',
    input: secret.extend({ value: z.string() }),
    output: z.object({ servers: z.array(z.string()) }),
    async run(context, { name, value: given }) {
      const value = given.trim();
      const wanted = (await listUserSecrets(context)).filter(({ servers }) => servers.length > 0);
      const servers = wanted.find((one) => one.name === name)?.servers ?? [];
      if (servers.length === 0 && !context.isOperator) {
        const others = wanted.length > 0 ? `You can set ${wanted.map((one) => one.name).join(', ')}.` : '';
        throw new AccessDenied(
          403,
          `No server that you may use asks for a key of your own named ${name}. ${others}`.trim(),
        );
      }
      if (!USER_SECRET.test(value)) throw new UserError(NOT_A_USER_SECRET);
      await context.services.userSecrets.set(memberOf(context), name, value);
      await recordAction(context, 'user-secret.set', { details: { name } });
      await context.services.vaultWatch.check();
      return { servers };
    },
  }),
  removeUserSecret: operation({
    method: 'POST',
    path: '/api/user-secrets/remove',
    summary: "Forget the asker's own value for ${userSecret:NAME}.",
    audience: 'members',
    input: secret,
    async run(context, { name }) {
      await context.services.userSecrets.remove(memberOf(context), name);
      await recordAction(context, 'user-secret.remove', { details: { name } });
      await context.services.vaultWatch.check();
    },
  }),

  rotateKey: operation({
    method: 'POST',
    path: '/api/secrets/rotate-key',
    summary: 'Encrypt everything in the vault with a new key.',
    input: noInput,
    async run(context) {
      const rotation = await context.services.rotateVaultKey();
      if (rotation.rotated)
        await recordAction(context, 'vault.rotate-key', { details: { key: rotation.key, items: rotation.items } });
      return rotation;
    },
  }),
  // The only way to delete a sign-in whose entry has changed or gone. Such a sign-in would block a new vault key for
  // ever.
  resetVault: operation({
    method: 'POST',
    path: '/api/secrets/reset',
    summary: 'Forget every secret and sign-in.',
    input: noInput,
    async run(context) {
      const removed = await context.services.vault.clear();
      await recordAction(context, 'vault.reset', { details: { removed } });
      await context.services.vaultWatch.check();
      return { removed };
    },
  }),
};
