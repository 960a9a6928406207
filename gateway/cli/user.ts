import { userName } from '../../config/identities.ts';
import { withAdmin, withStore } from './admin-access.ts';
import type { CommonOptions } from './context.ts';
import { ago, confirm, isInteractive, printJson, printTable, say, UsageError } from './terminal.ts';

function checkName(name: string): void {
  if (!userName.safeParse(name).success) throw new UsageError("A user's name has 1 to 255 visible characters.");
}

export async function list(options: CommonOptions): Promise<void> {
  const users = await withStore(options, (admin) => admin.run('users', {}));
  if (options.json) return printJson(users);
  if (users.length === 0) return say('There is no user. `gateway token create --user NAME` adds one.');
  printTable(
    ['USER', 'STATE', 'TEAMS', 'TOKENS', 'PROVIDER', 'LAST SEEN'],
    users.map(({ name, state, teams, tokens, operator, provider, lastSeenAt }) => [
      name,
      state,
      teams.join() || null,
      operator ? `${tokens} (operator)` : tokens,
      provider,
      ago(lastSeenAt),
    ]),
  );
}

/** Exits with 1 if an issuer could not be told to revoke a sign-in, because a person must then do that. */
export async function remove(
  name: string,
  options: CommonOptions & { yes?: boolean; force?: boolean },
): Promise<number> {
  checkName(name);
  const loss = `This ends the access of ${name}, and deletes their sign-ins, keys, approvals and servers' files.`;
  if (!options.yes && !isInteractive()) throw new UsageError(`${loss} To do that, add --yes.`);
  if (!options.yes && !(await confirm(`${loss} Go on?`))) {
    say('Nothing was changed.');
    return 1;
  }
  const removal = await withAdmin(options, (admin) => admin.run('removeUser', { name, force: options.force }));
  const { tokens, approvals, remembered, secrets, signIns } = removal;
  if (options.json) printJson(removal);
  say(
    `Removed ${name}. Tokens: ${tokens.length}, approvals: ${approvals}, "always" answers: ${remembered}, sign-ins: ${signIns.length}.`,
  );
  for (const { server, error } of signIns.filter(({ revoked }) => !revoked))
    say(
      `Their sign-in to "${server}" is deleted, but not revoked. ${error ?? 'Its issuer offers no revocation.'} End it at the issuer.`,
    );
  if (secrets.length > 0)
    say(`Their own keys (${secrets.join(', ')}) are deleted. Revoke them at the services that issued them.`);
  say("An identity provider's tokens for this name are refused until `gateway user readmit`.");
  return signIns.some(({ error }) => error !== null) ? 1 : 0;
}

export async function readmit(name: string, options: CommonOptions): Promise<void> {
  checkName(name);
  await withStore(options, (admin) => admin.run('readmitUser', { name }));
  if (options.json) printJson({ user: name, readmitted: true });
  say(`${name} can sign in through the identity provider again. Tokens from before the removal stay refused.`);
}
