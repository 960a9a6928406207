import type { Caller } from '../../config/load.ts';
import { chooseWorkspace, locate, type Locations, TEAM_NAME } from '../../config/locations.ts';
import { accountName } from '../../system/account.ts';
import { UsageError } from './terminal.ts';

/** The options that every command takes. */
export interface CommonOptions {
  config?: string;
  workspace?: string;
  team?: string[];
  json?: boolean;
  /** The `--url` of a command that can ask a remote gateway. */
  gatewayUrl?: string;
}

export interface CommandContext {
  locations: Locations;
  caller: Caller;
}

export function teamsIn(lists: string[]): string[] {
  const named = lists.flatMap((list) => list.split(',')).map((name) => name.trim());
  const teams = [...new Set(named.filter(Boolean))].toSorted();
  const bad = teams.find((name) => !TEAM_NAME.test(name));
  if (bad) throw new UsageError(`"${bad}" is not a team's name, which has only letters, digits, ".", "-" and "_".`);
  return teams;
}

export function contextOf({ config, workspace, team }: CommonOptions): CommandContext {
  const teams = teamsIn(team ?? [process.env.GATEWAY_TEAM ?? '']);
  return {
    locations: locate(config),
    caller: { user: accountName(), teams, workspace: chooseWorkspace(workspace), env: { ...process.env } },
  };
}
