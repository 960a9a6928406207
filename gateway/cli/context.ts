import { userInfo } from 'node:os';
import type { Caller } from '../../config/load.ts';
import { chooseWorkspace, locate, type Locations } from '../../config/locations.ts';
import { UsageError } from './terminal.ts';

/** The options that every command takes. */
export interface CommonOptions {
  config?: string;
  workspace?: string;
  team?: string[];
  json?: boolean;
}

export interface Context {
  locations: Locations;
  caller: Caller;
}

function userName(): string {
  try {
    return userInfo().username;
  } catch {
    // A container may run as an id that has no name.
    return 'local';
  }
}

export function contextOf({ config, workspace, team }: CommonOptions): Context {
  const named = (team ?? [process.env.GATEWAY_TEAM ?? ''])
    .flatMap((list) => list.split(','))
    .map((name) => name.trim());
  const teams = [...new Set(named.filter(Boolean))].toSorted();
  const bad = teams.find((name) => !/^\w[\w.-]*$/.test(name));
  if (bad) throw new UsageError(`"${bad}" is not a team's name, which has only letters, digits, ".", "-" and "_".`);
  return {
    locations: locate(config),
    caller: { user: userName(), teams, workspace: chooseWorkspace(workspace), env: { ...process.env } },
  };
}
