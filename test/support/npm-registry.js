// An npm registry on loopback, for the tests and the benchmark. It serves what `publish` gives it, and real packages
// from this repository's node_modules.
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { create } from 'tar';

const ROOT = join(import.meta.dirname, '../..');
const HOUR_MS = 3_600_000;

const readJson = (file) => JSON.parse(readFileSync(file, 'utf8'));

function pack(folder) {
  const name = basename(folder);
  const filter = (path) => path !== `${name}/node_modules`;
  return create({ cwd: dirname(folder), gzip: true, sync: true, filter }, [name]).read();
}

export class NpmRegistry {
  url;
  /** The path of each request so far. */
  requests = [];
  /** If set, every request needs it as a bearer token. */
  token;
  /** Awaited before a tarball is sent. */
  beforeTarball = async () => {};
  /** By path. */
  tarballs = new Map();
  #packuments = new Map();
  #server = createServer((request, response) => void this.#answer(request, response));

  static async start() {
    const registry = new NpmRegistry();
    await once(registry.#server.listen(0, '127.0.0.1').unref(), 'listening');
    registry.url = `http://127.0.0.1:${registry.#server.address().port}/`;
    return registry;
  }

  /** `files` has the content of each file but package.json. */
  publish(manifest, files = {}, options = {}) {
    const scratch = mkdtempSync(join(tmpdir(), 'gw-pack-'));
    for (const [path, content] of Object.entries({ ...files, 'package.json': JSON.stringify(manifest) })) {
      mkdirSync(dirname(join(scratch, 'package', path)), { recursive: true });
      writeFileSync(join(scratch, 'package', path), content);
    }
    this.#add(manifest, pack(join(scratch, 'package')), options);
    rmSync(scratch, { recursive: true });
  }

  /** Publishes a package of node_modules and everything that it depends on. */
  publishInstalled(name, from = ROOT) {
    const folder = join(from, 'node_modules', name);
    if (!existsSync(folder)) return from === ROOT ? undefined : this.publishInstalled(name, dirname(from));
    const manifest = readJson(join(folder, 'package.json'));
    if (this.#packuments.get(name)?.versions[manifest.version]) return undefined;
    this.#add(manifest, pack(folder), {});
    const peers = Object.keys(manifest.peerDependencies ?? {}).filter((one) => !manifest.peerDependenciesMeta?.[one]);
    for (const needed of [...Object.keys(manifest.dependencies ?? {}), ...peers]) this.publishInstalled(needed, folder);
    return manifest.version;
  }

  /** From now on, connections are refused. */
  close() {
    this.#server.close();
    this.#server.closeAllConnections();
  }

  #add(manifest, tarball, { tag = 'latest', hoursOld = 100 }) {
    const { name, version, scripts = {} } = manifest;
    const path = `${name}/-/${basename(name)}-${version}.tgz`;
    const integrity = `sha512-${createHash('sha512').update(tarball).digest('base64')}`;
    const packument = this.#packuments.get(name) ?? { name, 'dist-tags': {}, versions: {}, time: {} };
    const hasInstallScript = ['preinstall', 'install', 'postinstall'].some((event) => event in scripts) || undefined;
    packument.versions[version] = { ...manifest, hasInstallScript, dist: { tarball: this.url + path, integrity } };
    packument['dist-tags'][tag] = version;
    packument.time[version] = new Date(Date.now() - hoursOld * HOUR_MS).toISOString();
    this.#packuments.set(name, packument);
    this.tarballs.set(path, tarball);
  }

  async #answer(request, response) {
    const path = decodeURIComponent(request.url.slice(1));
    this.requests.push(path);
    if (this.token && request.headers.authorization !== `Bearer ${this.token}`) return response.writeHead(401).end();
    if (this.tarballs.has(path)) {
      await this.beforeTarball(path);
      return response.end(this.tarballs.get(path));
    }
    const packument = this.#packuments.get(path);
    response.writeHead(packument ? 200 : 404, { 'content-type': 'application/json', 'cache-control': 'max-age=300' });
    return response.end(JSON.stringify(packument ?? { error: 'Not found' }));
  }
}
