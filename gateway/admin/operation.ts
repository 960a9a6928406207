import * as z from 'zod';
import type { Caller } from '../../config/load.ts';
import { hasProjectFiles } from '../../config/locations.ts';
import type { Placement } from '../../connectors/pool.ts';
import type { Cancellation } from '../../protocol/cancellation.ts';
import { UserError } from '../../system/error-text.ts';
import type { Gateway } from '../gateway.ts';
import type { Grant } from '../identity/principal.ts';
import type { Profile } from '../profiles.ts';

export type Mode = 'serve' | 'background' | 'standalone';

/** What a process that serves clients can do for an operator. A command that runs by itself has none. */
export interface Host {
  readonly mode: Mode;
  /** Lets another process become the home's gateway. Resolves with whether it will. */
  makeWay(): Promise<boolean>;
  url: string | undefined;
  /** Keeps a gateway that has no clients from leaving before a browser arrives. */
  expectConsole(): void;
  /** Resolves when calls have drained, servers have ended and the endpoint is closed. */
  stop(): Promise<void>;
}

export interface AdminContext {
  gateway: Gateway;
  host: Host | undefined;
  /** Whoever asks, as they would be calling from where they are. */
  caller: Caller;
  /** False for a member, who may see and change only what is their own. */
  isOperator: boolean;
  /** What let the asker in over HTTP. Absent on the control socket. */
  grant?: Grant | undefined;
  cancellation: Cancellation;
}

/** One thing that the admin API does. The CLI and the HTTP routes are both made from these. */
export interface Operation<Input extends z.ZodType = z.ZodType, Output = unknown> {
  method: 'GET' | 'POST';
  path: string;
  /** One line for the OpenAPI description. */
  summary?: string;
  /** Who may run it: operators by default, members too, or only whoever opens the control socket. */
  audience?: 'operators' | 'members' | 'local';
  input: Input;
  /** The answer's shape, for the OpenAPI description. */
  output?: z.ZodType<Output>;
  run(context: AdminContext, input: z.output<Input>): Promise<Output>;
}

export function operation<Input extends z.ZodType, Output>(
  definition: Operation<Input, Output>,
): Operation<Input, Output> {
  return definition;
}

/** The profile of the editors in the operator's workspace if there are any, so that both see the same servers. */
function profileInUse({ gateway, caller }: AdminContext): Profile | undefined {
  const isAlike = (other: Caller): boolean =>
    !other.isMember &&
    other.user === caller.user &&
    other.workspace === caller.workspace &&
    (caller.teams.length === 0 || other.teams.join() === caller.teams.join());
  if (caller.isMember) return undefined;
  return gateway.profiles.all.findLast((profile) => profile.isServing && isAlike(profile.caller));
}

export async function withProfile<T>(context: AdminContext, work: (profile: Profile) => Promise<T>): Promise<T> {
  const profile = profileInUse(context)?.retain() ?? context.gateway.profiles.open(context.caller);
  try {
    return await work(profile);
  } finally {
    profile.release();
  }
}

/** From a folder that has no project files, the question is about the running gateway and not about that folder. */
export function withObservedProfile<T>(context: AdminContext, work: (profile: Profile) => Promise<T>): Promise<T> {
  const { gateway, caller } = context;
  const isElsewhere =
    !caller.isMember &&
    !profileInUse(context) &&
    caller.teams.length === 0 &&
    !hasProjectFiles(caller.workspace, gateway.locations);
  const serving = isElsewhere
    ? gateway.profiles.all.findLast((other) => other.isServing && !other.caller.isMember)
    : undefined;
  return withProfile(serving ? { ...context, caller: serving.caller } : context, work);
}

export const nothing = z.object({});

/** A person at a terminal can wait longer for a first discovery than an editor will. */
export const DISCOVERY_PATIENCE = 15_000;

export function placementNamed({ snapshot }: Profile, server: string): Placement {
  const placement = snapshot.placements.get(server);
  if (placement) return placement;
  const reason = snapshot.config.slots.get(server)?.unusable?.reason;
  throw new UserError(
    reason
      ? `Server "${server}" cannot be used. ${reason}`
      : `There is no server "${server}". \`gateway list\` shows them.`,
  );
}
