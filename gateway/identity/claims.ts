import { type OidcSettings, userName } from '../../config/identities.ts';
import { TEAM_NAME } from '../../config/locations.ts';
import { AccessDenied } from '../../protocol/access-denied.ts';
import { isRecord, type JsonRecord } from '../../protocol/json.ts';
import type { Grant } from './principal.ts';

/** A claim's name may contain dots, as a URL does, so the exact name is tried before a dotted path. */
function claim(claims: JsonRecord, name: string): unknown {
  if (Object.hasOwn(claims, name)) return claims[name];
  return name
    .split('.')
    .reduce<unknown>((value, key) => (isRecord(value) && Object.hasOwn(value, key) ? value[key] : undefined), claims);
}

function valuesOf(claims: JsonRecord, name: string): string[] {
  const given = claim(claims, name);
  const isSpaced = typeof given === 'string' && (name === 'scope' || name === 'scp');
  return (isSpaced ? given.split(' ') : [given].flat()).filter((value) => typeof value === 'string');
}

export class TooManyGroups extends AccessDenied {}

/** Entra replaces a long list of groups with a pointer to its API. */
function isLeftOut(claims: JsonRecord, name: string): boolean {
  const { _claim_names: elsewhere, hasgroups } = claims;
  const isMarked = (isRecord(elsewhere) && Object.hasOwn(elsewhere, name)) || (name === 'groups' && hasgroups === true);
  return isMarked && claim(claims, name) === undefined;
}

/** The user, teams and role that a verified token's claims describe. */
export function identityIn(
  claims: JsonRecord,
  settings: OidcSettings,
  hasFile: (team: string) => boolean,
): Pick<Grant, 'user' | 'teams' | 'isOperator'> {
  const { userClaim, teamsClaim, teams: mapping, operators, defaultTeams } = settings;
  const user = userName.safeParse(claim(claims, userClaim)).data;
  if (user === undefined) throw new AccessDenied(403, `The token has no usable "${userClaim}" claim to name the user.`);
  if (userClaim === 'email' && String(claims.email_verified) === 'false')
    throw new AccessDenied(403, 'The identity provider has not verified this email address.');

  // Default teams must not replace the rules of teams that the token had no room for.
  if (isLeftOut(claims, teamsClaim))
    throw new TooManyGroups(
      403,
      `You are in too many groups, so the provider left "${teamsClaim}" out of the token. An operator must have it send only this gateway's groups.`,
    );

  const values = valuesOf(claims, teamsClaim);
  const isOperator = values.some((value) => operators.includes(value));
  const named = mapping
    ? values.flatMap((value) => (Object.hasOwn(mapping, value) ? (mapping[value] ?? []) : []))
    : values.filter((value) => !operators.includes(value) || (TEAM_NAME.test(value) && hasFile(value)));
  if (named.some((team) => !TEAM_NAME.test(team)))
    throw new AccessDenied(
      403,
      `The "${teamsClaim}" claim has a value that is no team. An operator must set "oidc.teams".`,
    );
  // A provider omits the claim when it grows too long. That must not free the user from their team's rules.
  const teams = named.length > 0 ? named : (defaultTeams ?? (isOperator ? [] : undefined));
  if (!teams)
    throw new AccessDenied(403, `The "${teamsClaim}" claim puts you in no team of this gateway. Ask an operator.`);
  return { user, teams: [...new Set(teams)].toSorted(), isOperator };
}
