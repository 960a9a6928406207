import { readFileSync, writeFileSync } from 'node:fs';
import { userInfo } from 'node:os';
import { NpmRegistry } from '../test/support/npm-registry.js';
import { emptyRecord, INPUT_TIMEOUT_MS } from './checks.js';
import { HttpClient } from './clients/http.js';
import { LinkClient } from './clients/link.js';
import { fakeGitHub, scriptedIssuer } from './fakes.js';
import { firstLine, Home, script } from './home.js';
import { until } from './until.js';

export const REPO = 'soak/api';
const USERS = ['member-1', 'member-2'];
const PACKAGE = 'soak-ledger-server';
const shared = { scope: 'shared' };

/** The two servers that the soak hangs have a timeout so short that a slow machine may also trigger it. */
const hasty = { ...shared, callTimeout: '1500ms' };

/** A local server runs in a sandbox, unless its entry says otherwise. */
export const SERVERS = {
  'local-legacy': { era: 'legacy', entry: {} },
  'local-modern': { era: 'modern', entry: { ...shared, sandbox: false } },
  installed: { era: 'modern', isInstalled: true, isStubborn: true, entry: shared },
  'remote-legacy': { era: 'legacy', isRemote: true, entry: shared },
  'remote-modern': { era: 'modern', isRemote: true, entry: shared },
  'local-hasty': { era: 'modern', isStubborn: true, entry: { ...hasty, sandbox: false } },
  'remote-hasty': { era: 'legacy', isRemote: true, entry: hasty },
  'signed-in': { era: 'modern', isRemote: true, entry: { ...shared, auth: 'oauth' } },
  edited: { era: 'modern', entry: shared },
};

/** A gateway with its servers and clients, and the record of all that happens to them. */
export class Scene {
  home = new Home();
  clients = [];
  remotes = new Map();
  generation = 0;
  gate = 'approve';
  record = emptyRecord();

  async open() {
    const { home } = this;
    [this.github, this.issuer] = [await fakeGitHub(home), await scriptedIssuer(home)];
    this.github.addRepo(REPO);
    this.issuer.intercept = (path, { token }) => {
      this.issuer.seen.length = 0;
      return path === '/introspect' && [200, { active: this.issuer.access.has(token) }];
    };
    const remotes = Object.keys(SERVERS).filter((name) => SERVERS[name].isRemote);
    await Promise.all(remotes.map((name) => this.startRemote(name)));
    await this.#publishServer();
    home.write('colony.config.yaml', { repositories: [REPO] });
    home.write('teams/crew.json', { 'mcp::call': [] });
    this.writeConfig();
    this.writePolicy();
    await home.serve();
    await this.#signIn();

    const { strays } = this.record;
    for (const era of ['legacy', 'modern']) {
      for (const [at, user] of USERS.entries()) {
        const { token } = await until('a token is made', () => this.createToken(user));
        this.clients.push(this.httpClient(`http-${era}-${'ab'[at]}`, user, era, token));
      }
      const launch = () => home.command(['stdio']);
      this.clients.push(new LinkClient({ name: `link-${era}`, user: userInfo().username, era, strays, launch }));
    }
  }

  httpClient(name, user, era, token) {
    const client = new HttpClient({ name, user, era, token, url: this.home.url, strays: this.record.strays });
    this.home.onClose(() => client.close());
    return client;
  }

  async createToken(user, expires) {
    const created = await this.home.operate('POST', '/api/tokens', { user, teams: ['crew'], expires });
    if (created && !expires) this.record.tokens.push((created.record = { token: created.token, user }));
    return created;
  }

  /** Starts a remote server, on the port that it had before. */
  async startRemote(name) {
    const port = Number(this.remotes.get(name)?.url.port ?? 0);
    const issuer = SERVERS[name].entry.auth && this.issuer.url;
    const child = this.home.node([script('server/remote.js'), this.#options(name, { port, issuer })]);
    this.remotes.set(name, { child, url: new URL(await firstLine(child)) });
  }

  /** Each generation changes one entry, and adds or removes another. */
  writeConfig() {
    // A member's server is confined even without this key, but could not reach the ledger.
    const sandbox = { read: [script('server')], write: [this.home.ledgerFolder] };
    const local = (name) =>
      SERVERS[name]?.isInstalled
        ? { command: 'npx', args: ['-y', `${PACKAGE}@latest`, this.#options(name)], sandbox }
        : { command: process.execPath, args: [script('server/local.js'), this.#options(name)], sandbox };
    const servers = Object.fromEntries(
      Object.entries(SERVERS).map(([name, { isRemote, entry }]) => [
        name,
        { ...(isRemote ? { url: this.remotes.get(name).url } : local(name)), ...entry },
      ]),
    );
    servers.edited.env = { GENERATION: String(this.generation) };
    if (this.generation % 2) servers.spare = { ...local('spare'), ...shared };
    const options = { config: 'colony.config.yaml' };
    servers.colony = { builtin: 'colony', env: this.github.env, options, ...shared };
    const limits = { inputTimeout: `${INPUT_TIMEOUT_MS}ms`, sessionTimeout: '10s', pendingApprovals: 100_000 };
    this.home.write('servers.json', { servers, limits });
  }

  writePolicy() {
    const rules = [
      { match: { tool: 'forbidden' }, action: 'reject' },
      { match: { tool: 'gated' }, action: this.gate },
      { match: { tool: 'guarded' }, action: 'ask', approver: 'operator' },
      { match: { tool: 'confirmed' }, action: 'ask', approver: 'caller' },
      { action: 'approve' },
    ];
    this.home.write('policy.json', { 'mcp::call': rules });
  }

  #options(name, more) {
    const { era = 'legacy', isStubborn } = SERVERS[name] ?? {};
    return JSON.stringify({ name, era, isStubborn, folder: this.home.ledgerFolder, ...more });
  }

  /** The gateway installs the local server from a registry on loopback. */
  async #publishServer() {
    const registry = await NpmRegistry.start();
    this.home.onClose(() => registry.close());
    const files = ['local.js', 'tools.js'].map((name) => [name, readFileSync(script(`server/${name}`))]);
    registry.publish(
      { name: PACKAGE, version: '1.0.0', type: 'module', bin: { [PACKAGE]: 'local.js' } },
      Object.fromEntries(files),
    );
    writeFileSync(this.home.path('.npmrc'), `registry=${registry.url}\nupdate-notifier=false\n`);
  }

  async #signIn() {
    const command = this.home.command(['authorize', 'signed-in', '--no-browser']);
    await (await fetch(await firstLine(command))).text();
    if ((await command.exited) !== 0) throw new Error(`The sign-in failed:\n${command.stderrTail}`);
  }
}
