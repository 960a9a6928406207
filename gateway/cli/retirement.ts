import { homedir } from 'node:os';
import { setTimeout as delay } from 'node:timers/promises';
import type { CombinedList } from '../../config/editors/carry.ts';
import type { Editor } from '../../config/editors/editor.ts';
import type { FoundServer } from '../../config/editors/find.ts';
import { type Origin, planImport, type PlannedServer } from '../../config/editors/import-plan.ts';
import { isGatewayEntry } from '../../config/editors/own-entry.ts';
import { projectsOf } from '../../config/locations.ts';
import type { ViewOptions } from '../../config/view-options.ts';
import type { ServerStatus } from '../admin/status.ts';
import { withAdmin } from './admin-access.ts';
import { type CommonOptions, contextOf } from './context.ts';
import { storedSecretNames } from './editor-helpers.ts';
import { missingRules } from './import-rules.ts';
import { readConfig } from './read-config.ts';

/** Finds out which of an editor's entries the gateway is ready to serve, by starting their servers. */

export interface SurveyedEntry {
  found: FoundServer;
  /** Its name in the gateway. Absent if it has not been imported. */
  server: string | undefined;
  isDisabled: boolean;
  /** Absent if the gateway can serve it. */
  reasonToKeep: string | undefined;
  list: CombinedList;
}

export interface Survey {
  entries: SurveyedEntry[];
  /** The combined list in the current workspace, before any profile narrows it. */
  list: CombinedList;
  /** The names of all the gateway's servers there. */
  servers: string[];
  faults: string[];
}

interface WorkspaceState {
  list: CombinedList;
  servers: string[];
  whyNotReady: (server: string) => string | undefined;
}

const POLL_INTERVAL_MS = 200;

function whyNotStarted({ name, state, era, lastError }: ServerStatus): string | undefined {
  if (state === 'needs-auth') return `Run \`gateway authorize ${name}\` first.`;
  // The protocol's era is known only once the server has answered.
  if (era !== null && state !== 'failed') return undefined;
  return `The gateway could not start it. ${lastError ?? 'Run `gateway doctor`.'}`;
}

async function inspect(
  options: CommonOptions,
  secrets: string[],
  view: Pick<ViewOptions, 'names' | 'editor'>,
): Promise<WorkspaceState> {
  const { config, loader } = readConfig(contextOf(options), secrets);
  const { configuredServers } = config;
  const list: CombinedList = { ...loader.settings().names, tools: [], ...(view.names === 'short' && { prefix: '' }) };
  let statuses: ServerStatus[] = [];
  if ([...configuredServers.values()].some(({ unusable }) => !unusable)) {
    await withAdmin(options, async (admin) => {
      const listTools = (): Promise<CombinedList['tools']> => admin.run('tools', view);
      await listTools();
      // Each server's `startTimeout` limits this wait.
      while ((statuses = (await admin.run('status', {})).servers).some(({ state }) => state === 'connecting'))
        await delay(POLL_INTERVAL_MS);
      list.tools = await listTools();
    });
  }
  return {
    list,
    servers: [...configuredServers.keys()],
    whyNotReady(server) {
      const unusable = configuredServers.get(server)?.unusable;
      const status = statuses.find(({ name }) => name === server);
      return status && !unusable ? whyNotStarted(status) : `The gateway cannot serve it yet. ${unusable?.reason ?? ''}`;
    },
  };
}

export async function surveyEntries(editor: Editor, options: CommonOptions, hasShortNames: boolean): Promise<Survey> {
  const { locations, caller } = contextOf(options);
  const secrets = await storedSecretNames(options);
  const { servers, skipped, faults } = planImport([editor], caller.workspace, locations, secrets);
  const view = { names: hasShortNames ? ('short' as const) : undefined, editor: editor.id };
  // The editor will have a workspace even if this shell has none.
  const here = await inspect({ ...options, workspace: caller.workspace ?? homedir() }, secrets, view);
  const states = new Map(projectsOf(caller.workspace, locations).map(({ root }) => [root, here]));
  const stateOf = async ({ project, isNew }: PlannedServer): Promise<WorkspaceState> => {
    if (!project || isNew) return here;
    const state = states.get(project.root) ?? (await inspect({ ...options, workspace: project.root }, secrets, view));
    states.set(project.root, state);
    return state;
  };

  const entries: SurveyedEntry[] = skipped
    .filter(({ found }) => !isGatewayEntry(found.raw, locations))
    .map(({ found, reason }) => ({
      found,
      server: undefined,
      isDisabled: false,
      reasonToKeep: reason,
      list: here.list,
    }));
  for (const server of servers) {
    const { list, whyNotReady } = await stateOf(server);
    const reasonToKeep = ({ isDisabled, keepReason }: Origin): string | undefined => {
      if (server.isNew || missingRules(server, locations).length > 0)
        return `Run \`gateway import ${editor.id}\` first.`;
      return isDisabled ? 'It is switched off there.' : (keepReason ?? whyNotReady(server.name));
    };
    for (const found of server.origins) {
      const name = server.isNew ? undefined : server.name;
      entries.push({ found, server: name, isDisabled: found.isDisabled, reasonToKeep: reasonToKeep(found), list });
    }
  }
  return { entries, list: here.list, servers: here.servers, faults };
}
