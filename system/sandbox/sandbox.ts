import type { ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { type AddressInfo, createServer, type Server } from 'node:net';
import { dirname, join } from 'node:path';
import type { SpawnCommand } from '../children.ts';
import { closeInput, terminateGroup } from '../process-group.ts';
import { listProcesses } from '../process-table.ts';
import { ENTRY } from '../product.ts';
import { followLinks } from '../real-path.ts';
import { type Block, blocksMentionedIn } from './blocks.ts';
import { bubblewrapArguments } from './bubblewrap.ts';
import type { FileView } from './file-view.ts';
import { canForward, type Forward, hostsFile, planForwards } from './forwards.ts';
import { type HostPattern, isLoopbackName, parseHostPatterns } from './hosts.ts';
import { landlockPaths } from './landlock-paths.ts';
import { findMechanism, koffiPath, type Mechanism } from './mechanism.ts';
import { type Plan, PLAN_VARIABLE } from './plan.ts';
import { proxyVariables } from './proxy-variables.ts';
import { SandboxProxy } from './proxy.ts';
import { environmentFor, homeLinksFor, type SandboxRequest, viewFor } from './request.ts';
import { SANDBOX_EXEC, seatbeltArguments } from './seatbelt.ts';
import { makeTempFolder, removeTempFolder } from './temp-folder.ts';

const ENTER = join(dirname(ENTRY), 'enter.cjs');
const FETCH_THROUGH_PROXY = join(dirname(ENTRY), 'fetch-through-proxy.cjs');

/** The variables that make a program use the proxy, apart from the proxy's address. */
function proxyClientVariables(env: Record<string, string>, hosts: HostPattern[]): Record<string, string> {
  const needsProxyForLoopback = hosts.some((pattern) => isLoopbackName(pattern.host) && !canForward(pattern));
  const direct = needsProxyForLoopback ? '' : 'localhost,127.0.0.1,::1';
  const NODE_OPTIONS = `--require ${JSON.stringify(FETCH_THROUGH_PROXY)} ${env.NODE_OPTIONS ?? ''}`.trim();
  return { no_proxy: direct, NO_PROXY: direct, NODE_USE_ENV_PROXY: '1', NODE_OPTIONS };
}

/**
 * One run of one confined program. Start `command` in a process group of its own, pass the child to `attach` at once,
 * and call `stop` and then `close` in the end.
 */
export class Sandbox {
  readonly #temp = makeTempFolder();
  #view: FileView | undefined;
  #proxy: SandboxProxy | undefined;
  #forwards: Forward[] = [];

  private constructor(
    private readonly request: SandboxRequest,
    private readonly mechanism: Mechanism,
    private readonly onBlock: (block: Block) => void,
  ) {}

  /** Throws a `UserError` if the sandbox cannot be made. `onBlock` hears of each host that the proxy refuses. */
  static async prepare(
    request: SandboxRequest,
    onBlock: (block: Block) => void,
    mechanism?: Mechanism,
  ): Promise<{ sandbox: Sandbox; command: SpawnCommand }> {
    const sandbox = new Sandbox(request, mechanism ?? (await findMechanism(request.grants)), onBlock);
    try {
      return { sandbox, command: await sandbox.#command() };
    } catch (error) {
      await sandbox.close();
      throw error;
    }
  }

  /** Takes over the sockets that `enter.ts` opens, and then closes the channel, before the program runs. */
  attach(child: ChildProcess): void {
    const forwards = [...this.#forwards];
    child.on('message', (_message, listener) => {
      const forward = forwards.shift();
      if (forward) return this.#proxy?.forward(listener as Server, forward.destination);
      this.#proxy?.serve(listener as Server);
      child.disconnect();
    });
  }

  blocksMentionedIn(text: string): Block[] {
    const { grants, home } = this.request;
    return this.#view ? blocksMentionedIn(text, { view: this.#view, network: grants.network, home }) : [];
  }

  /** A signal to bubblewrap would kill the program at once. This first gives it the usual time to end by itself. */
  async stop(child: ChildProcess): Promise<void> {
    if (this.mechanism.name !== 'bubblewrap' || (await closeInput(child))) return;
    const group = await this.groupOf(child);
    if (group) await terminateGroup(group);
  }

  /** The process group of the program itself. Undefined if it has ended. */
  async groupOf({ pid }: ChildProcess): Promise<number | undefined> {
    return this.mechanism.name === 'bubblewrap'
      ? (await listProcesses()).find(({ parent }) => parent === pid)?.pid
      : pid;
  }

  close(): Promise<void> {
    this.#proxy?.close();
    return removeTempFolder(this.#temp);
  }

  async #command(): Promise<SpawnCommand> {
    const { request, mechanism } = this;
    const { file, args, grants } = request;
    const env = environmentFor(request, this.#temp);
    const view = (this.#view = viewFor(request, this.#temp, env.PATH ?? ''));
    const cwd = followLinks(request.cwd).path;
    const hasNetwork = grants.network === 'all';
    const hosts = grants.network === 'all' ? [] : parseHostPatterns(grants.network);
    const homeLinks = homeLinksFor(request, view);
    const plan: Plan = { file, argv: [file, ...args], env, koffi: koffiPath(), homeLinks, listeners: [] };
    if (!hasNetwork && mechanism.name !== 'Landlock') {
      this.#proxy = new SandboxProxy(hosts, env, (target) => this.onBlock({ kind: 'network', target }));
      plan.env = { ...env, ...proxyClientVariables(env, hosts) };
    }

    let wrapper: string[] = [];
    if (mechanism.name === 'bubblewrap') {
      plan.linux = { landlockVersion: mechanism.landlockVersion };
      const hostsPath = hasNetwork ? undefined : this.#planOwnNetwork(plan, hosts);
      wrapper = [mechanism.program, ...bubblewrapArguments({ view, cwd, hasNetwork, hostsFile: hostsPath })];
    } else if (mechanism.name === 'Landlock') {
      plan.linux = {
        landlockVersion: mechanism.landlockVersion,
        alone: { paths: landlockPaths(view.rules), hasNetwork },
      };
    } else {
      const network = hasNetwork ? 'all' : [...hosts, await this.#listenOnLoopback(plan)];
      wrapper = [SANDBOX_EXEC, ...seatbeltArguments({ rules: view.rules, cwd, network })];
    }
    // The program's variables, such as LD_PRELOAD, must not affect what runs before the sandbox is complete.
    const [command, ...rest] = [...wrapper, process.execPath, ENTER];
    return {
      command,
      args: rest,
      cwd,
      env: { [PLAN_VARIABLE]: JSON.stringify(plan) },
      hasChannel: plan.listeners.length > 0,
    };
  }

  /** Returns the path of the sandbox's /etc/hosts. */
  #planOwnNetwork(plan: Plan, hosts: HostPattern[]): string {
    this.#forwards = planForwards(hosts);
    plan.listeners = [...this.#forwards.map(({ listener }) => listener), { host: '127.0.0.1', port: 0 }];
    const path = join(this.#temp, '.hosts');
    writeFileSync(path, hostsFile(this.#forwards));
    return path;
  }

  /** On macOS the sandbox shares the machine's loopback, and is allowed the proxy's port. */
  async #listenOnLoopback(plan: Plan): Promise<HostPattern> {
    const listener = createServer().listen(0, '127.0.0.1');
    await once(listener, 'listening');
    this.#proxy?.serve(listener);
    const { port } = listener.address() as AddressInfo;
    Object.assign(plan.env, proxyVariables(port));
    return { host: 'localhost', port };
  }
}
