import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  realpathSync,
  renameSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { request } from 'node:http';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';

export const script = (path) => fileURLToPath(new URL(path, import.meta.url));
const GATEWAY = script('../dist/gateway.js');
const PROBED = ['--expose-gc', '--import', new URL('probe.js', import.meta.url).href];

/** The most memory that any process of a run may have, in MiB. What a gateway starts inherits it. */
export const MEMORY_CAP_MIB = 1024;

export function linesOf(file) {
  return existsSync(file) ? readFileSync(file, 'utf8').split('\n').filter(Boolean) : [];
}

/** A scratch gateway home, and the processes of one run. Each of them has the home's folder among its arguments. */
export class Home {
  /** The home is not under TMPDIR, whose path can be too long for a control socket. */
  root = realpathSync(mkdtempSync('/tmp/gateway-soak-'));
  /** The `gateway serve` that is running, and where. */
  gateway;
  url;
  /** Where servers keep their ledger and report their process ids. Sandboxes are granted this folder alone. */
  ledgerFolder = this.path('ledger/');
  keepsFiles = false;
  #cleanups = [];
  #children = new Set();

  constructor() {
    mkdirSync(this.path('workspace/.git'), { recursive: true });
    mkdirSync(this.path('home/teams'), { recursive: true });
    mkdirSync(this.ledgerFolder);
    this.write('env', 'GATEWAY_KEY_STORE=file\n');
  }

  path(name) {
    return join(this.root, name);
  }

  write(name, content) {
    const file = this.path(`home/${name}`);
    writeFileSync(`${file}.new`, typeof content === 'string' ? content : JSON.stringify(content, null, 2));
    renameSync(`${file}.new`, file);
    return file;
  }

  onClose(cleanup) {
    this.#cleanups.push(cleanup);
  }

  /** Starts Node. The child gets the extra members `exited`, `stderrTail` and `sample()`. */
  node(args) {
    const env = { PATH: process.env.PATH, HOME: this.root, GATEWAY_HOME: this.path('home') };
    const capped = ['-c', `ulimit -c 0 && ulimit -d ${MEMORY_CAP_MIB * 1024} && exec "$@"`, 'sh', process.execPath];
    const options = { env, cwd: this.path('workspace'), stdio: ['pipe', 'pipe', 'pipe', 'ipc'] };
    const child = spawn('/bin/sh', [...capped, `--max-old-space-size=${MEMORY_CAP_MIB / 2}`, ...args], options);
    this.#children.add(child.once('exit', () => this.#children.delete(child)));
    child.stderrTail = '';
    child.stderr.on('data', (chunk) => (child.stderrTail = (child.stderrTail + chunk).slice(-2000)));
    child.stdin.on('error', () => {});
    child.exited = new Promise((resolve) => child.once('exit', (code, name) => resolve(code ?? name)));
    child.sample = async () => {
      child.send('sample', () => {});
      return (await Promise.race([once(child, 'message'), diedEarly(child)]))[0];
    };
    return child;
  }

  command(args) {
    return this.node([...PROBED, GATEWAY, ...args, '--config', this.path('home/servers.json')]);
  }

  /** Starts the gateway, on the port that it had before. */
  async serve() {
    this.gateway = this.command(['serve', '--port', this.url?.port ?? '0']);
    this.url = new URL(await firstLine(this.gateway));
  }

  /** An operator's request, on the control socket. Resolves with nothing unless it succeeded. */
  operate(method, path, input) {
    const socketPath = this.path('home/run/control.sock');
    const headers = { 'content-type': 'application/json' };
    return new Promise((resolve, reject) => {
      request({ socketPath, method, path, headers, agent: false }, resolve)
        .on('error', reject)
        .end(input && JSON.stringify(input));
    })
      .then(async (response) => {
        const body = await text(response);
        return response.statusCode < 300 ? JSON.parse(body) : undefined;
      })
      .catch(() => undefined);
  }

  /** This run's part of the process table. `origin` is the child of ours that a process descends from, if there is one. */
  async processes() {
    const listing = promisify(execFile)('ps', ['-axww', '-o', 'pid=,ppid=,stat=,args='], { maxBuffer: 2 ** 26 });
    const table = (await listing).stdout
      .split('\n')
      .filter((line) => line.includes(`${this.root}/`))
      .map((line) => /^ *(\d+) +(\d+) +(\S+) +(.*)/.exec(line))
      .filter(([, , , state]) => !state.startsWith('Z'))
      .map(([, pid, parent, , command]) => ({
        pid: Number(pid),
        parent: Number(parent),
        command,
        local: /(?:local\.js|ledger-server) \{"name":"([\w-]+)"/.exec(command)?.[1],
      }));
    const ours = new Set([...this.#children].map(({ pid }) => pid));
    const parents = new Map(table.map(({ pid, parent }) => [pid, parent]));
    const originOf = (pid) => (pid === undefined || ours.has(pid) ? pid : originOf(parents.get(pid)));
    return table.map((one) => ({ ...one, origin: originOf(one.parent) }));
  }

  /**
   * Signals processes that our children started. A process id is used only if it still descends from one of them, or if
   * a server or a gateway of this home reported it as its own and no other process has taken it since.
   */
  async signal(name, which = () => true) {
    const logged = linesOf(this.path('home/logs/gateway.log')).map((line) => /"pid":(\d+)/.exec(line)?.[1]);
    const reported = new Set([...linesOf(this.path('ledger/pids')), ...logged].map(Number));
    const found = (await this.processes()).filter(
      (one) => one.pid > 1 && (one.origin || reported.has(one.pid)) && which(one),
    );
    for (const { pid } of found) {
      try {
        process.kill(pid, name);
      } catch (error) {
        if (error.code !== 'ESRCH') throw error;
      }
    }
    return found.length > 0;
  }

  async close() {
    await Promise.all(
      [...this.#children].map((child) => {
        child.kill('SIGKILL');
        return child.exited;
      }),
    );
    for (const cleanup of this.#cleanups.splice(0).toReversed()) await cleanup();
    await this.signal('SIGKILL');
    if (!this.keepsFiles) rmSync(this.root, { recursive: true, force: true, maxRetries: 10 });
  }
}

async function diedEarly(child) {
  throw new Error(`A process ended with ${await child.exited}:\n${child.stderrTail}`);
}

export async function firstLine(child) {
  return (await Promise.race([once(createInterface({ input: child.stdout }), 'line'), diedEarly(child)]))[0];
}
