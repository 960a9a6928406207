import { userName } from '../../config/identities.ts';
import { parseDuration } from '../../config/units.ts';
import { withStore } from './admin-access.ts';
import { type CommonOptions, teamsIn } from './context.ts';
import { ago, print, printJson, printTable, say, UsageError } from './terminal.ts';

export async function create(
  options: CommonOptions & { user: string; operator?: boolean; readOnly?: boolean; expires?: string },
): Promise<void> {
  const { user, operator, readOnly, expires } = options;
  if (!userName.safeParse(user).success) throw new UsageError('--user takes a name of 1 to 255 visible characters.');
  if (expires !== undefined && !parseDuration(expires))
    throw new UsageError('--expires takes a duration with its unit, such as 12h or 90d.');
  // Ignore GATEWAY_TEAM: it describes the person running the command, and must not decide what the token's user may do.
  const teams = teamsIn(options.team ?? []);
  const created = await withStore({ ...options, team: [] }, (admin) =>
    admin.run('createToken', { user, teams, operator, readOnly, expires }),
  );
  const { id, token, teamsWithoutFile } = created;
  if (options.json) printJson(created);
  else print(token);
  const use = operator
    ? "It is an operator's: keep it out of editors."
    : readOnly
      ? 'It can only read /metrics and the audit log.'
      : 'They join with `gateway install EDITOR --url URL`.';
  say(`Token ${id} for ${user} is shown this once. ${use}`);
  if (created.isReturning)
    say(
      `This token gets the sign-ins and keys that ${user} had before. If it is for another person, run \`gateway user remove\` and issue a new one.`,
    );
  for (const team of teamsWithoutFile) say(`It is refused until teams/${team}.json exists. An empty {} is enough.`);
}

export async function list(options: CommonOptions): Promise<void> {
  const tokens = await withStore(options, (admin) => admin.run('tokens', {}));
  if (options.json) return printJson(tokens);
  if (tokens.length === 0) return say('There is no token. `gateway token create --user NAME` makes one.');
  printTable(
    ['ID', 'USER', 'TEAMS', 'ROLE', 'CREATED', 'ISSUED BY', 'LAST USED', 'EXPIRES'],
    tokens.map(({ id, user, teams, operator, readOnly, createdAt, issuedBy, lastUsedAt, expiresAt, expired }) => [
      id,
      user,
      teams.join() || null,
      operator ? 'operator' : readOnly ? 'read-only' : 'member',
      ago(createdAt),
      issuedBy,
      ago(lastUsedAt),
      expired ? 'expired' : (expiresAt ?? 'never'),
    ]),
  );
}

export async function revoke(id: string, options: CommonOptions): Promise<void> {
  const revoked = await withStore(options, (admin) => admin.run('revokeToken', { id }));
  if (options.json) printJson(revoked);
  say(`Revoked token ${id} of ${revoked.user}.`);
  if (!revoked.readOnly) say('Their sign-ins, keys and approvals stay. If they have left, run `gateway user remove`.');
}
