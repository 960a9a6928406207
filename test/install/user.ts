import { once } from 'node:events';
import { chmodSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { delimiter, dirname, join } from 'node:path';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import spawn from 'cross-spawn';
import { expect } from 'vitest';
import { textOf } from '../support/clients.ts';
import { ROOT, Sandbox } from '../support/sandbox.ts';
import { official } from '../support/servers.ts';

export const VERSION = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8')).version;
const isWindows = process.platform === 'win32';

/** The environment with the person's npm settings, and without those of the `npm run` that started the tests. */
const outside = Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^(?:npm_|path$)/i.test(name)));

function run(command, args, options) {
  return new Promise((resolve) => {
    const child = spawn(command, args, { ...options, stdio: ['ignore', 'pipe', 'pipe'] });
    let output = '';
    for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => (output += chunk));
    child.on('error', (error) => (output += error)).on('close', (code) => resolve({ code, output }));
  });
}

export async function npmHere(args, cwd) {
  const { code, output } = await run('npm', args, { cwd, env: { ...outside, PATH: process.env.PATH } });
  expect(code, output).toBe(0);
}

/** Someone with this Node and npm, and an empty folder for global packages. */
export class User {
  box = new Sandbox();
  #prefix = join(this.box.root, 'global');
  installed = join(this.#prefix, isWindows ? '' : 'lib', 'node_modules/colony-gateway');
  #npmFolder = join(this.box.root, 'npm');
  /** Stands in for the site that has SQLite's prebuilt addons, and has none. */
  #noDownloads = createServer((_request, response) => response.writeHead(404).end());

  static async create({ node, major }, npm, { onTestFinished }) {
    const user = Object.assign(new User(), { node, major });
    onTestFinished(() => (user.#noDownloads.close(), user.box.close()));
    await once(user.#noDownloads.listen(0, '127.0.0.1'), 'listening');
    await npmHere(['install', '--prefix', user.#npmFolder, '--prefer-offline', `npm@${npm}`], user.box.root);
    return user;
  }

  get #path() {
    const programs = isWindows ? this.#prefix : join(this.#prefix, 'bin');
    return [programs, join(this.#npmFolder, 'node_modules/.bin'), dirname(this.node), process.env.PATH].join(delimiter);
  }

  /** Compiling takes minutes, so this `make` copies the checkout's addon, and notes that it was run. */
  #fakeMake() {
    const addon = join(ROOT, 'node_modules/better-sqlite3/build/Release/better_sqlite3.node');
    const lines = [
      '#!/bin/sh',
      `echo >> '${this.box.home}/compiled'`,
      'mkdir -p build/Release',
      `cp '${addon}' build/Release`,
    ];
    const file = this.box.write('make', `${lines.join('\n')}\n`);
    chmodSync(file, 0o755);
    return file;
  }

  /** Runs `npm install`, and checks that it compiled SQLite at most once. From Node 22, any use of node-gyp fails it. */
  async install(...args) {
    const env = {
      ...outside,
      PATH: this.#path,
      npm_config_prefix: this.#prefix,
      npm_config_prefer_offline: 'true',
      npm_config_better_sqlite3_binary_host: `http://127.0.0.1:${this.#noDownloads.address().port}`,
      ...(this.major >= 22 ? { NODE_GYP_FORCE_PYTHON: join(this.box.root, 'no-python') } : { MAKE: this.#fakeMake() }),
    };
    this.box.write('compiled', '');
    const result = await run('npm', ['install', ...args], { cwd: this.box.workspace, env });
    expect(this.box.read('compiled').length).toBeLessThanOrEqual(1);
    return result;
  }

  run(command, ...args) {
    return run(command, args, { cwd: this.box.workspace, env: { ...this.box.env, PATH: this.#path } });
  }

  /** An editor calls a real server through the installed program. */
  async expectWorking() {
    const { box } = this;
    for (const program of ['gateway', 'colony'])
      expect(await this.run(program, '--version')).toEqual({ code: 0, output: `${VERSION}\n` });
    box.configure({ everything: official('everything') }, { limits: { discoveryWait: '50s' } });
    const editor = new Client({ name: 'editor', version: '1' });
    box.onClose(() => editor.close());
    const launch = { command: 'gateway', args: ['stdio'], cwd: box.workspace, env: { ...box.env, PATH: this.#path } };
    await editor.connect(new StdioClientTransport(launch));
    const result = await editor.callTool({ name: 'mcp__everything__echo', arguments: { message: 'installed' } });
    expect(textOf(result)).toBe('Echo: installed');

    const json = async (command) => JSON.parse((await this.run('gateway', command, '--json')).output);
    expect(await json('status')).toMatchObject({ mode: 'background' });
    expect(await json('audit')).toContainEqual(expect.objectContaining({ tool: 'echo', outcome: 'ok' }));
    await editor.close();
    expect(await this.run('gateway', 'stop')).toMatchObject({ code: 0 });
  }
}
