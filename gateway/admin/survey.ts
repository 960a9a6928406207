import { setTimeout as sleep } from 'node:timers/promises';
import type { ConfiguredServer } from '../../config/load.ts';
import type { Pool, ServerBinding } from '../../connectors/pool.ts';
import { Cancellation } from '../../protocol/cancellation.ts';
import { waitAtMost } from '../../system/waiting.ts';
import type { CallerContext, CallerContexts } from '../catalog/caller-contexts.ts';
import type { Catalogs } from '../catalog/catalogs.ts';
import { ReplicaGone, type ReplicaRpc } from '../replicas/replica-rpc.ts';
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
  replicaRpc: ReplicaRpc;
}

/** An entry, as every replica knows it. */
type EntryName = Pick<LiveConnection, 'server' | 'projectFile'>;

/** Replicas have no list of each other, so one that needs the list asks all, and waits this long for their answers. */
const ROLL_CALL_WAIT_MS = 150;
const ROLL_CALL_INTERVAL_MS = 5000;

/** A replica that takes longer is left out, so that status still works while the database is unreachable. */
const ANSWER_TIMEOUT_MS = 1000;
/** Reading tools again starts servers. */
const REREAD_TIMEOUT_MS = 20_000;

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
  readonly #peers = new Set<string>();
  #rollCall: { at: number; done: Promise<void> } | undefined;

  constructor(private readonly services: SurveyServices) {
    const { replicas, replicaRpc } = services;
    replicas.on('roll-call', (_nothing, from) => {
      this.#peers.add(from);
      replicas.sendBestEffort('present', null, from);
    });
    replicas.on('present', (_nothing, from) => this.#peers.add(from));
    replicaRpc.serve('survey', (reread: EntryName | null) => this.#own(reread));
  }

  /**
   * With `reread`, every catalog of that entry that has a change is read again first. A stored catalog may be out of
   * date, and would show a change that is gone, or an accepted one in reverse.
   */
  async take(reread?: ConfiguredServer): Promise<Findings> {
    const entry = reread ? { server: reread.written.name, projectFile: projectFileOf(reread) } : null;
    const peers = await this.#findPeers();
    const all = await Promise.all([this.#own(entry), ...peers.map((peer) => this.#ask(peer, entry))]);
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

  async #findPeers(): Promise<string[]> {
    const { replicas } = this.services;
    if (!replicas.id) return [];
    if (!this.#rollCall || Date.now() - this.#rollCall.at > ROLL_CALL_INTERVAL_MS) {
      const done = replicas.send('roll-call', null).then(
        () => sleep(ROLL_CALL_WAIT_MS),
        () => {},
      );
      this.#rollCall = { at: Date.now(), done: waitAtMost(ANSWER_TIMEOUT_MS, done) };
    }
    await this.#rollCall.done;
    return [...this.#peers];
  }

  async #ask(replica: string, reread: EntryName | null): Promise<Findings> {
    const cancellation = new Cancellation();
    const answer = this.services.replicaRpc
      .request<Findings>(replica, 'survey', reread, { cancellation, notify: () => {} })
      .catch((error: unknown) => {
        if (error instanceof ReplicaGone) this.#peers.delete(replica);
        return undefined;
      });
    const findings = await waitAtMost(reread ? REREAD_TIMEOUT_MS : ANSWER_TIMEOUT_MS, answer);
    if (findings) return { ...findings, connections: findings.connections.map((one) => ({ ...one, replica })) };
    cancellation.cancel();
    return { connections: [], changes: [] };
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

  async #own(reread: EntryName | null): Promise<Findings> {
    const { pool, catalogs } = this.services;
    if (reread) {
      const bindings = this.#bindings()
        .filter(
          ({ binding, projectFile }) => binding.server.name === reread.server && projectFile === reread.projectFile,
        )
        .map(({ binding }) => binding);
      await catalogs.refresh(bindings.filter((binding) => catalogs.changes(binding).length > 0));
    }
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
