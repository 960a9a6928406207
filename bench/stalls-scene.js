// A gateway of a given size with a full audit log, and the things that an operator does to it.
import { once } from 'node:events';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { fillLog } from './console-scene.js';
import { Client } from './driver.js';
import { policy, startGateway } from './gateway.js';
import { Program, script } from './processes.js';
import { cpuMicroseconds, rssOf } from './usage.js';

const TOOLS_EACH = 50;
const WINDOWS = 8;
const QUIET_MS = 2000;
const DISCOVERY_TIMEOUT_MS = 300_000;
const SAMPLE_INTERVAL_MS = 50;

export class Scene {
  #home;
  #size;
  #servers;
  #gateway;
  #windows = [];
  #editors = [];
  #bystander;
  #waits;
  #edits = { policy: 0, config: 0 };

  /** `size` is `{ servers, rules, rows }`. */
  static async start(home, size, profile) {
    const scene = new Scene();
    await scene.#open(home, size, profile);
    return scene;
  }

  async #open(home, size, profile) {
    [this.#home, this.#size] = [home, size];
    mkdirSync(home, { recursive: true });
    const entry = { command: process.execPath, args: [script('echo-server.js'), '--tools', String(TOOLS_EACH)] };
    this.#servers = Object.fromEntries(
      Array.from({ length: size.servers }, (_, at) =>
        at ? [`server-${at}`, { ...entry, idleTimeout: '1s' }] : ['echo', entry],
      ),
    );
    const setup = { servers: this.#servers, home, rules: size.rules, nodeFlags: [], profile };
    this.#gateway = await startGateway(setup, 'legacy');
    const endpoint = { ...this.#gateway.endpoint, calls: 0 };
    for (let at = 0; at < WINDOWS; at++) {
      // Each window of an editor has its own environment, so the gateway resolves the config for each.
      const window = this.#gateway.openWindow({ WINDOW: String(at) });
      this.#windows.push(window);
      await this.#connect({ ...endpoint, transport: 'stdio', child: window.child });
    }
    fillLog(join(this.#gateway.state, 'gateway.db'), size);
    this.#bystander = new Program([script('bystander.js'), JSON.stringify(endpoint)], home);
    this.#waits = createInterface({ input: this.#bystander.child.stdout })[Symbol.asyncIterator]();
    await this.#longestWait();
  }

  /** Adds to the action's own figures the bystander's longest wait and the gateway's CPU time, in milliseconds. */
  async measure(action) {
    const pids = [this.#gateway.programs[0].child.pid];
    await this.#longestWait();
    const cpu = cpuMicroseconds(pids);
    const figures = await action(this);
    return { ...figures, cpu: (cpuMicroseconds(pids) - cpu) / 1000, wait: await this.#longestWait() };
  }

  async stop() {
    for (const window of this.#windows) await window.stop();
    await this.#bystander.stop();
    await this.#gateway.programs[0].stop();
  }

  /** Hides one tool, or shows it again. */
  editPolicy() {
    const content = policy(this.#size.rules);
    if (++this.#edits.policy % 2)
      content['mcp::call'][0] = { match: { server: 'server-1', tool: 'large' }, action: 'reject' };
    return this.#save(() => writeFileSync(join(this.#gateway.state, 'policy.json'), JSON.stringify(content, null, 2)));
  }

  /** Renames one tool, or gives it its name back. */
  editConfig() {
    const tools = ++this.#edits.config % 2 ? { length: { name: 'size' } } : undefined;
    const servers = { ...this.#servers, 'server-2': { ...this.#servers['server-2'], tools } };
    return this.#save(() => this.#gateway.writeServers(servers));
  }

  async request(path) {
    return (await this.#gateway.api(path)).json();
  }

  async plot() {
    while (!(await this.request('/api/usage?period=day')).isComplete);
  }

  replay() {
    const file = join(this.#home, 'proposed.json');
    writeFileSync(file, JSON.stringify(policy(this.#size.rules + 1)));
    return this.command('policy', 'replay', file, '--json');
  }

  async exportLog() {
    const { rows } = this.#size;
    const { items, ...figures } = await this.command('audit', '--json', '--limit', String(rows));
    if (items !== rows) throw new Error(`The export has ${items} of ${rows} rows.`);
    return figures;
  }

  /**
   * Gives the time to the command's first output, its peak memory, that of its second half to its first, by what factor the
   * gateway's memory grew meanwhile, and the number of items in the array that it printed.
   */
  async command(...args) {
    const program = this.#gateway.command(...args);
    const figures = { firstOutput: undefined, growth: 1, items: 0 };
    const { pid } = this.#gateway.programs[0].child;
    const before = rssOf(pid);
    const sizes = [];
    const sampling = setInterval(() => {
      sizes.push(rssOf(program.child.pid) || 0);
      figures.growth = Math.max(figures.growth, rssOf(pid) / before);
    }, SAMPLE_INTERVAL_MS);
    let tail = '';
    program.child.stdout.setEncoding('latin1').on('data', (chunk) => {
      figures.firstOutput ??= performance.now() - program.startedAt;
      figures.items += (tail + chunk).split('\n  {').length - 1;
      tail = chunk.slice(-3);
    });
    const [code] = await once(program.child, 'close');
    clearInterval(sampling);
    if (code !== 0) program.assertRunning();
    const [early, late] = [sizes.splice(0, sizes.length / 2), sizes].map((half) => Math.max(...half));
    return { ...figures, rss: Math.max(early, late), rise: late / early };
  }

  async #connect(endpoint) {
    const editor = await Client.open(endpoint);
    this.#editors.push(editor);
    const deadline = performance.now() + DISCOVERY_TIMEOUT_MS;
    while ((await editor.list()).count < this.#size.servers * TOOLS_EACH) {
      if (performance.now() > deadline) throw new Error('The servers did not list their tools.');
      await sleep(2000);
    }
  }

  /** An edit is over when every editor has been told of it, and has read the list again. */
  async #save(write) {
    const relisted = this.#editors.map((editor) =>
      editor.notified('notifications/tools/list_changed').then(() => editor.list()),
    );
    write();
    await Promise.all(relisted);
  }

  async #longestWait() {
    this.#bystander.child.stdin.write('\n');
    const { value, done } = await this.#waits.next();
    if (done) throw new Error("The bystander's call failed.");
    return Number(value);
  }
}

/** In this order, each action finds the gateway's caches emptied by the edits. */
export const ACTIONS = {
  nothing: { name: 'Nothing', run: () => sleep(QUIET_MS) },
  policy: { name: 'A policy edit', run: (scene) => scene.editPolicy() },
  config: { name: 'A config edit', run: (scene) => scene.editConfig() },
  status: { name: '`status`', run: (scene) => scene.command('status', '--json') },
  tools: { name: '`tools`', run: (scene) => scene.command('tools', '--json') },
  search: { name: 'A first search', run: (scene) => scene.command('tools', 'run an action on a text') },
  lint: { name: 'The lint', run: (scene) => scene.command('policy', 'check', '--json') },
  replay: { name: 'A replay', run: (scene) => scene.replay() },
  catalog: { name: "The console's catalog", run: (scene) => scene.request('/api/catalog?outlook=ask').then(() => {}) },
  plots: { name: "The console's plots", run: (scene) => scene.plot() },
  export: { name: '`audit --json` of every row', isOnce: true, run: (scene) => scene.exportLog() },
};
