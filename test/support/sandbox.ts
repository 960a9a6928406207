import { spawn } from 'node:child_process';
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
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { onTestFinished } from 'vitest';
import { connectToGateway } from '../../config/control-connection.ts';
import { locate } from '../../config/locations.ts';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));
export const GATEWAY = join(ROOT, 'dist/gateway.js');
export const APPROVE_ALL = { 'mcp::call': [{ action: 'approve' }] };

/** A fake server writes a ledger and reports its process id, so it runs unconfined even for a member. */
export function withFakesUnconfined(servers) {
  const isFake = (entry) => entry?.args?.[0]?.endsWith?.('fake-server.js');
  return Object.fromEntries(
    Object.entries(servers).map(([name, entry]) => [name, isFake(entry) ? { sandbox: false, ...entry } : entry]),
  );
}

/** A scratch user: a home folder, a gateway home and a git workspace. `close` ends every process started through it. */
export class Sandbox {
  root = realpathSync(mkdtempSync(join(tmpdir(), 'gw-')));
  userHome = join(this.root, 'user');
  home = join(this.root, 'home');
  workspace = join(this.root, 'project');
  env = {
    PATH: process.env.PATH,
    HOME: this.userHome,
    USERPROFILE: this.userHome,
    GATEWAY_HOME: this.home,
    GATEWAY_KEY_STORE: 'file',
    ...(process.env.UNDER_WINE && { NODE_OPTIONS: process.env.NODE_OPTIONS }),
  };
  /** The `gateway` program that commands run. */
  program = GATEWAY;
  /** A command with its arguments, through which every process is started. */
  launcher = [];
  #cleanups = [];

  constructor() {
    for (const folder of [this.userHome, this.home, join(this.workspace, '.git')])
      mkdirSync(folder, { recursive: true });
  }

  /** Saves by rename. A relative path is in the gateway's home, and anything but text or bytes is written as JSON. */
  write(path, content) {
    const file = resolve(this.home, path);
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(
      `${file}.new`,
      typeof content === 'string' || Buffer.isBuffer(content) ? content : JSON.stringify(content, null, 2),
    );
    renameSync(`${file}.new`, file);
    return file;
  }

  read(path) {
    const file = resolve(this.home, path);
    return existsSync(file) ? readFileSync(file, 'utf8') : '';
  }

  remove(path) {
    rmSync(resolve(this.home, path), { recursive: true });
    return this;
  }

  /** Writes servers.json. Unless there is a policy already, it writes one that approves everything. */
  configure(servers, settings = {}) {
    if (!existsSync(join(this.home, 'policy.json'))) this.write('policy.json', APPROVE_ALL);
    // A background gateway inherits nothing, and must not reach the keychain of whoever runs the tests.
    if (this.env.GATEWAY_KEY_STORE && !existsSync(join(this.home, 'env')))
      this.write('env', `GATEWAY_KEY_STORE=${this.env.GATEWAY_KEY_STORE}\n`);
    this.write('servers.json', { servers: withFakesUnconfined(servers), ...settings });
    return this;
  }

  onClose(cleanup) {
    this.#cleanups.push(cleanup);
  }

  /** Runs a node script. The child gains `output` (what it has printed so far) and `exited` (its code, or its signal). */
  node(args, { env = {}, cwd = this.workspace } = {}) {
    const [command, ...words] = [...this.launcher, process.execPath, ...args];
    const child = spawn(command, words, { cwd, env: { ...this.env, ...env } });
    const output = { stdout: '', stderr: '' };
    for (const stream of ['stdout', 'stderr'])
      child[stream].setEncoding('utf8').on('data', (text) => (output[stream] += text));
    child.stdin.on('error', () => {});
    const exited = once(child, 'close').then(([code, signal]) => code ?? signal);
    this.onClose(async () => {
      child.kill('SIGTERM');
      const impatient = [setTimeout(() => child.kill('SIGTERM'), 300), setTimeout(() => child.kill('SIGKILL'), 10_000)];
      await exited;
      impatient.forEach(clearTimeout);
    });
    return Object.assign(child, { output, exited });
  }

  spawn(args, options) {
    return this.node([this.program, ...args], options);
  }

  /** Runs a command to its end. */
  async run(args, { input = '', ...options } = {}) {
    const child = this.spawn(args, options);
    child.stdin.end(input);
    return { code: await child.exited, ...child.output };
  }

  async json(args, options) {
    const { stdout, stderr } = await this.run([...args, '--json'], options);
    if (!stdout) throw new Error(`gateway ${args.join(' ')} printed no JSON:\n${stderr}`);
    return JSON.parse(stdout);
  }

  async serverStatus(name) {
    return (await this.json(['status'])).servers.find((server) => server.name === name);
  }

  /** Runs a node script that prints its URL as its first line. */
  async listening(args, options) {
    const child = this.node(args, options);
    const early = child.exited.then((code) =>
      Promise.reject(new Error(`It exited with ${code}:\n${child.output.stderr}`)),
    );
    const [url] = await Promise.race([once(createInterface({ input: child.stdout }), 'line'), early]);
    return { child, url };
  }

  /** Starts `gateway serve` on a free port. */
  async serve(args = [], options = {}) {
    const { child, url } = await this.listening([this.program, 'serve', '--port', '0', ...args], options);
    const token = options.env?.MCP_AUTH_TOKEN ?? this.read('token').trim();
    return { child, url, token, headers: token ? { authorization: `Bearer ${token}` } : {} };
  }

  /** Ends the gateway that a link may have started. */
  async #stopBackground() {
    const connection = await connectToGateway(locate(undefined, this.home)).catch(() => undefined);
    if (!connection) return;
    const stop = { createConnection: () => connection, method: 'POST', path: '/api/stop' };
    await new Promise((resolve) =>
      request(stop, (response) => response.resume().on('end', resolve))
        .on('error', resolve)
        .end(),
    );
  }

  async close() {
    for (const cleanup of this.#cleanups.splice(0).toReversed()) await cleanup();
    // A gateway that is still starting or already leaving has no socket, and may write while its home is removed.
    for (let attempt = 1; ; attempt++) {
      await this.#stopBackground();
      try {
        return rmSync(this.root, { recursive: true, force: true });
      } catch (error) {
        if (attempt === 100) throw error;
        await sleep(100);
      }
    }
  }
}

/** A sandbox for the current test. To share one between tests, make it in `beforeAll` and close it in `afterAll`. */
export function sandbox() {
  const box = new Sandbox();
  onTestFinished(() => box.close());
  return box;
}
