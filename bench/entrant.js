import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Client } from './driver.js';
import { Program, script } from './processes.js';
import { SUBJECTS } from './subjects.js';

/** `tools` is the count for each server, and `lanes` is how many calls each client has in flight. */
const DEFAULT_SETUP = { servers: 1, tools: 3, rules: 200, clients: 1, lanes: 32, isRemote: false, nodeFlags: [] };
const RETRY_DELAY_MS = 10;
const START_TIMEOUT_MS = 45_000;
/** More connections at once would overflow the queue of a listener with Node's default backlog. */
const BATCH_SIZE = 100;

async function inBatches(items, work) {
  for (let at = 0; at < items.length; at += BATCH_SIZE) await Promise.all(items.slice(at, at + BATCH_SIZE).map(work));
}

/** One row of a table: a subject in one setup, with its own home, processes and clients. */
export class Entrant {
  clients = [];
  #subject;
  #home;
  #profile;
  #instance;

  constructor({ subject, setup }, home, profile) {
    this.setup = { ...DEFAULT_SETUP, ...setup };
    this.#subject = SUBJECTS[subject];
    this.#home = home;
    this.#profile = profile;
    mkdirSync(home, { recursive: true });
  }

  get pids() {
    return this.#instance.programs.map(({ child }) => child.pid);
  }

  /** Counts the servers started since the last start. Each records its own start, so one that has ended counts too. */
  get serversStarted() {
    return readFileSync(this.#ledger).length;
  }

  /** One function for each lane of each client. Each makes one call. */
  get callers() {
    return this.clients.flatMap((client) => Array.from({ length: this.setup.lanes }, (_, at) => () => client.echo(at)));
  }

  get #ledger() {
    return join(this.#home, 'ledger');
  }

  /** Resolves with the milliseconds from the subject's start until a client had its full list. */
  async start() {
    writeFileSync(this.#ledger, '');
    const servers = await this.#servers();
    const { rules, clients, nodeFlags, program } = this.setup;
    this.#instance = await this.#subject.start({
      servers,
      clients,
      rules,
      nodeFlags,
      program,
      home: this.#home,
      profile: this.#profile,
    });
    const { endpoint, programs } = this.#instance;
    if (!endpoint) return undefined;
    endpoint.calls = 0;
    const { arrived, client } = await this.#firstFullList(endpoint, programs);
    this.clients.push(client);
    await inBatches(Array.from({ length: clients - 1 }), async () => this.clients.push(await Client.open(endpoint)));
    return arrived - programs[0]?.startedAt;
  }

  async list(client = this.clients[0]) {
    const list = await client.list();
    const expected = this.setup.servers * this.setup.tools;
    if (list.count !== expected) throw new Error(`The list has ${list.count} of ${expected} tools.`);
    return list;
  }

  /** Starts what one more editor window starts. Resolves with that program, and the milliseconds until it was ready. */
  async openWindow() {
    const { endpoint, openWindow } = this.#instance;
    if (!endpoint) return openWindow();
    const program = openWindow();
    const { arrived } = await this.#firstFullList({ ...endpoint, child: program.child }, [program]);
    return { program, elapsed: arrived - program.startedAt };
  }

  /** Makes one call to each server, so that all of them are running and connected. */
  async callEveryServer() {
    const { endpoint, startsEveryServer } = this.#instance;
    for (let at = 1; at < this.setup.servers && !startsEveryServer; at++) {
      const prefix = endpoint.prefix.replace('echo', `server-${at}`);
      await this.clients[0].call('echo', '{"text":"hi"}', 'hi', 0, prefix);
    }
    await this.clients[0].echo();
  }

  /** Reopens connections before measuring, because some subjects close idle ones while other subjects are measured. */
  connect() {
    return inBatches(this.callers, (call) => call());
  }

  /** Resolves with how many calls were found in the subject's audit log. */
  async check() {
    return (await this.#instance?.check?.(this.clients[0])) ?? 0;
  }

  async stop() {
    for (const client of this.clients.splice(0)) client.close();
    for (const program of this.#instance?.programs.toReversed() ?? []) await program.stop();
    this.#instance = undefined;
  }

  async #servers() {
    const args = [script('echo-server.js'), '--tools', String(this.setup.tools), '--ledger', this.#ledger];
    const entry = this.setup.isRemote
      ? { url: await new Program([...args, '--http'], this.#home).firstLine() }
      : { command: process.execPath, args, ...this.setup.entry };
    return Object.fromEntries(
      Array.from({ length: this.setup.servers }, (_, at) => [at ? `server-${at}` : 'echo', entry]),
    );
  }

  /**
   * Retries until the list is complete. A peer does not report when it listens, and any subject may list servers
   * gradually.
   */
  async #firstFullList(endpoint, programs) {
    let client;
    for (const deadline = performance.now() + START_TIMEOUT_MS; ; await sleep(RETRY_DELAY_MS)) {
      try {
        client ??= await Client.open(endpoint);
        if (!endpoint.wrapCall) return { ...(await this.list(client)), client };
        // Such a subject never lists its servers' tools, so it is ready when it has answered a call.
        await client.prepare();
        await client.echo();
        return { arrived: performance.now(), client };
      } catch (error) {
        for (const program of programs) program.assertRunning();
        if (performance.now() > deadline) throw error;
      }
    }
  }
}
