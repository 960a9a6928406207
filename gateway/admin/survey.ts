import { setTimeout as sleep } from 'node:timers/promises';
import type { ConfiguredServer } from '../../config/load.ts';
import type { Pool, ServerBinding } from '../../connectors/pool.ts';
import type { CallerContext, CallerContexts } from '../catalog/caller-contexts.ts';
import type { Catalogs } from '../catalog/catalogs.ts';
import type { Replicas } from '../replicas/replicas.ts';

/** One open connection to a server. */
export interface LiveConnection {
  server: string;
  /** The project's file that has the server's entry. Null for a global entry. */
  projectFile: string | null;
  /** Null unless the server is local. */
  pid: number | null;
  /** The client whose own connection this is. Null if clients share it. */
  client: string | null;
  /** Null if all users share it. */
  user: string | null;
  workspace: string | null;
  /** The id of the replica that has it. Null for the one that answers. */
  replica: string | null;
}

/** A tool that differs from its pin, as some caller's connection lists it. The definitions are JSON text. */
export interface SeenChange extends Pick<LiveConnection, 'server' | 'projectFile'> {
  /** With the server's name, this says which pins the tool was compared with. */
  identity: string;
  tool: string;
  before: string | null;
  after: string;
}

export interface Findings {
  connections: LiveConnection[];
  changes: SeenChange[];
}

export type IsWithheld = (server: string, tool: string) => boolean;

export interface SurveyServices {
  callerContexts: CallerContexts;
  pool: Pool;
  catalogs: Catalogs;
  replicas: Replicas;
}

/** Replicas have no list of each other, so the one that asks waits this long for whoever answers. */
const ANSWER_WAIT_MS = 150;
/** An answer that came too late for one request still serves the next. */
const ANSWER_LIFETIME_MS = 2500;

/** Replicas may keep the global file in different folders, so only a project's file is named. */
function projectFileOf({ project, written }: ConfiguredServer): string | null {
  return project ? written.place.file : null;
}

/** Selects what was found for this entry, and not for another with the same name. */
export function isAbout(configured: ConfiguredServer): (found: LiveConnection | SeenChange) => boolean {
  const projectFile = projectFileOf(configured);
  return (found) => found.server === configured.written.name && found.projectFile === projectFile;
}

function distinct(changes: SeenChange[]): SeenChange[] {
  const keyOf = ({ server, projectFile, identity, after }: SeenChange): string =>
    JSON.stringify([server, projectFile, identity, after]);
  return [...new Map(changes.map((change) => [keyOf(change), change])).values()];
}

/** Finds the open connections and the changed tools of every caller, in every workspace and on every replica. */
export class Survey {
  readonly #answers = new Map<string, { findings: Findings; at: number }>();
  #asking: Promise<void> | undefined;

  constructor(private readonly services: SurveyServices) {
    const { replicas } = services;
    replicas.on('survey', (_nothing, from) => replicas.sendBestEffort('survey-answer', this.#own(), from));
    replicas.on('survey-answer', ({ connections, changes }: Findings, replica) => {
      const findings = { connections: connections.map((connection) => ({ ...connection, replica })), changes };
      this.#answers.set(replica, { findings, at: Date.now() });
    });
  }

  async take(): Promise<Findings> {
    await this.#askOthers();
    for (const [replica, { at }] of this.#answers)
      if (Date.now() - at > ANSWER_LIFETIME_MS) this.#answers.delete(replica);
    const all = [this.#own(), ...Array.from(this.#answers.values(), ({ findings }) => findings)];
    return {
      connections: all.flatMap(({ connections }) => connections),
      changes: distinct(all.flatMap(({ changes }) => changes)),
    };
  }

  /**
   * A caller's stored catalog may be older than what another caller's connection has met. Their next call would meet
   * the same change, so the tool counts as withheld for them too.
   */
  async withheldAmong(bindings: Iterable<ServerBinding>): Promise<IsWithheld> {
    const blocking = [...bindings].map(({ server }) => server).filter(({ pin }) => pin === 'block');
    const identities = new Map(blocking.map(({ name, identity }) => [name, identity]));
    const changes = blocking.length > 0 ? (await this.take()).changes : [];
    const withheld = new Set(
      changes
        .filter(({ server, identity }) => identities.get(server) === identity)
        .map(({ server, tool }) => `${server} ${tool}`),
    );
    return (server, tool) => withheld.has(`${server} ${tool}`);
  }

  /** Every caller's binding of this entry on this replica. */
  bindingsOf(configured: ConfiguredServer): ServerBinding[] {
    const projectFile = projectFileOf(configured);
    return this.#bindings()
      .filter((one) => one.binding.server.name === configured.written.name && one.projectFile === projectFile)
      .map(({ binding }) => binding);
  }

  #askOthers(): Promise<void> | undefined {
    const { replicas } = this.services;
    if (!replicas.id || this.#asking) return this.#asking;
    replicas.sendBestEffort('survey', null);
    return (this.#asking = sleep(ANSWER_WAIT_MS).finally(() => (this.#asking = undefined)));
  }

  #bindings(): { binding: ServerBinding; projectFile: string | null; caller: CallerContext['caller'] }[] {
    const all = this.services.callerContexts.all.flatMap(({ caller, snapshot: { config, bindings } }) =>
      [...config.configuredServers].flatMap(([name, configured]) => {
        const binding = bindings.get(name);
        return binding ? [{ binding, projectFile: projectFileOf(configured), caller }] : [];
      }),
    );
    return [...new Map(all.map((one) => [one.binding.key, one])).values()];
  }

  #own(): Findings {
    const { pool, catalogs } = this.services;
    const [connections, changes]: [LiveConnection[], SeenChange[]] = [[], []];
    for (const { binding, projectFile, caller } of this.#bindings()) {
      const { name: server, identity } = binding.server;
      const isShared = binding.user === undefined;
      for (const upstream of pool.upstreams(binding)) {
        if (!upstream.connection) continue;
        connections.push({
          server,
          projectFile,
          pid: upstream.connection.peer.transport.pid ?? null,
          client: pool.clientNameOf(upstream) ?? null,
          user: isShared ? null : caller.user,
          workspace: isShared ? null : (caller.workspace ?? null),
          replica: null,
        });
      }
      for (const { tool, before, after } of catalogs.changes(binding))
        changes.push({ server, projectFile, identity, tool, before: before?.text ?? null, after: after.text });
    }
    return { connections, changes: distinct(changes) };
  }
}
