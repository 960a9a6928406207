import * as z from 'zod';
import type { Caller } from '../../../config/load.ts';
import { hasProjectFiles, type Locations } from '../../../config/locations.ts';
import type { ServerBinding } from '../../../connectors/pool.ts';
import type { RequestOrigin } from '../../../protocol/call.ts';
import type { Cancellation } from '../../../protocol/cancellation.ts';
import { UserError } from '../../../system/error-text.ts';
import type { AdminAction, AdminEvent } from '../../audit/administration.ts';
import type { Audit } from '../../audit/audit.ts';
import type { CallerContext, CallerContexts } from '../../catalog/caller-contexts.ts';
import type { Grant } from '../../identity/principal.ts';

/** What is needed to find the caller context for a request. */
export interface CallerServices {
  callerContexts: CallerContexts;
  locations: Locations;
}

export type ServingMode = 'serve' | 'background' | 'standalone';

/** What a process that serves clients can do for an operator. An embedded gateway has none. */
export interface ServingProcess {
  readonly mode: ServingMode;
  /** Lets another process become the home's gateway. Resolves with whether it will. */
  handOver(): Promise<boolean>;
  url: string | undefined;
  /** Keeps a gateway that has no clients from stopping before a browser arrives. */
  expectConsole(): void;
  /** Resolves when calls have drained, servers have ended and the endpoint is closed. */
  stop(): Promise<void>;
}

export interface AdminContext<Services> {
  services: Services;
  host: ServingProcess | undefined;
  /** The requester, with their workspace, teams and environment. */
  caller: Caller;
  /** False for a member, who may see and change only what is their own. */
  isOperator: boolean;
  /** The grant that authenticated the requester over HTTP. Undefined on the control socket. */
  grant?: Grant | undefined;
  /** Set for a read-only token. */
  isReadOnly?: boolean;
  origin?: RequestOrigin | undefined;
  cancellation: Cancellation;
}

/** One thing that the admin API does. The CLI and the HTTP routes are both made from these. */
export interface Operation<Services = never, Input extends z.ZodType = z.ZodType, Output = unknown> {
  method: 'GET' | 'POST';
  path: string;
  /** One line for the OpenAPI description. */
  summary?: string;
  /** Who may run it: operators by default, members too, or only whoever opens the control socket. */
  audience?: 'operators' | 'members' | 'local';
  /** Whether a read-only token may run it. */
  isAuditExport?: boolean;
  input: Input;
  /** The answer's shape, for the OpenAPI description. */
  output?: z.ZodType<Output>;
  run(context: AdminContext<Services>, input: z.output<Input>): Promise<Output>;
}

type Define<Services> = <Input extends z.ZodType, Output>(
  definition: Operation<Services, Input, Output>,
) => Operation<Services, Input, Output>;

/** Returns a function for defining operations that may use these services and no others. */
export function operationsUsing<Services>(): Define<Services> {
  return (definition) => definition;
}

/** The context of the editors in the operator's workspace, if there are any, so that both see the same servers. */
function contextInUse({ services, caller }: AdminContext<CallerServices>): CallerContext | undefined {
  const isAlike = (other: Caller): boolean =>
    !other.isMember &&
    other.user === caller.user &&
    other.workspace === caller.workspace &&
    (caller.teams.length === 0 || other.teams.join() === caller.teams.join());
  if (caller.isMember) return undefined;
  return services.callerContexts.all.findLast(
    (callerContext) => callerContext.isServing && isAlike(callerContext.caller),
  );
}

export async function withCallerContext<T>(
  context: AdminContext<CallerServices>,
  work: (callerContext: CallerContext) => Promise<T>,
): Promise<T> {
  const callerContext = contextInUse(context)?.retain() ?? context.services.callerContexts.open(context.caller);
  try {
    return await work(callerContext);
  } finally {
    callerContext.release();
  }
}

/**
 * Like `withCallerContext`, but from a folder without project files it uses the context that editors opened most
 * recently. For an operator with a token who has chosen a workspace, it uses the context of that workspace's editors,
 * since they are not members and have other rules.
 */
export function withObservedContext<T>(
  context: AdminContext<CallerServices>,
  work: (callerContext: CallerContext) => Promise<T>,
): Promise<T> {
  const { services, caller } = context;
  if (caller.isMember && caller.workspace !== undefined) {
    const there = services.callerContexts.all.filter(
      (other) => !other.caller.isMember && other.caller.workspace === caller.workspace,
    );
    const editors = there.findLast((other) => other.isServing) ?? there.at(-1);
    if (editors) return withCallerContext({ ...context, caller: editors.caller }, work);
  }
  const isElsewhere =
    !caller.isMember &&
    !caller.isPreview &&
    !contextInUse(context) &&
    caller.teams.length === 0 &&
    !hasProjectFiles(caller.workspace, services.locations);
  const serving = isElsewhere
    ? services.callerContexts.all.findLast((other) => other.isServing && !other.caller.isMember)
    : undefined;
  return withCallerContext(serving ? { ...context, caller: serving.caller } : context, work);
}

/** A browser acts on the workspace that `status` shows it. A command acts on the folder where it is run, and no other. */
export function withEditedContext<T>(
  context: AdminContext<CallerServices>,
  work: (callerContext: CallerContext) => Promise<T>,
): Promise<T> {
  return (context.grant ? withObservedContext : withCallerContext)(context, work);
}

/** Records what the requester has done in the audit log, and resolves once the row is safe. */
export async function recordAction(
  { services: { audit }, caller, grant, origin }: AdminContext<{ audit: Audit }>,
  action: AdminAction,
  event: Pick<AdminEvent, 'server' | 'details' | 'isRefused'> = {},
): Promise<void> {
  // An operator's `caller` may have the teams that they asked to see things as.
  audit.recordAdmin({ action, by: grant ?? caller, origin, ...event });
  await audit.writer.save();
}

export const noInput = z.object({});

/** A person at a terminal can wait longer for a first discovery than an editor will. */
export const DISCOVERY_TIMEOUT_MS = 15_000;

export function bindingNamed({ snapshot }: CallerContext, server: string): ServerBinding {
  const binding = snapshot.bindings.get(server);
  if (binding) return binding;
  const reason = snapshot.config.configuredServers.get(server)?.unusable?.reason;
  throw new UserError(
    reason
      ? `Server "${server}" cannot be used. ${reason}`
      : `There is no server "${server}". \`gateway list\` shows them.`,
  );
}
