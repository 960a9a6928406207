import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { DEFAULT_SETTINGS } from '../config/servers-schema.ts';
import { parseDuration } from '../config/units.ts';
import { connect } from './support/clients.ts';
import { ROOT, sandbox } from './support/sandbox.ts';

const read = (name) => readFileSync(join(ROOT, name), 'utf8');
const { bin } = JSON.parse(read('package.json'));
const compose = parse(read('compose.yaml'), { merge: true });
const lastStage = read('Dockerfile')
  .replaceAll('\\\n', ' ')
  .split(/^FROM /m)
  .at(-1);
const instruction = (name) => new RegExp(`^${name} +(.*)`, 'm').exec(lastStage)[1];
const IMAGE = {
  env: Object.fromEntries(Array.from(instruction('ENV').matchAll(/(\w+)=(\S+)/g), ([, name, value]) => [name, value])),
  command: JSON.parse(instruction('CMD')),
  check: JSON.parse(instruction('HEALTHCHECK').replace(/.*?CMD/, '')),
};

/** Runs a service's command with its variables, as they are with an empty .env but for `given`. */
async function start(box, name, given = {}) {
  const { command = IMAGE.command, environment, healthcheck } = compose.services[name];
  const resolved = Object.entries(environment).map(([key, value]) => [
    key,
    String(value).replace(
      /^\$\{(\w+):-(?:\$.*|(.*))\}$/,
      (_all, variable, fallback = '') => given[variable] ?? fallback,
    ),
  ]);
  const here = { HOME: box.userHome, GATEWAY_HOME: box.home, MCP_HOST: '127.0.0.1', MCP_PORT: '0' };
  const env = { ...IMAGE.env, ...Object.fromEntries(resolved), ...here };
  const { child, url } = await box.listening([join(ROOT, bin[command[0]]), ...command.slice(1)], {
    env,
    cwd: box.userHome,
  });
  const [program, ...args] = healthcheck?.test.slice(1) ?? IMAGE.check;
  expect(program).toBe('node');
  return { child, url, check: () => box.node(args, { env: { MCP_PORT: new URL(url).port } }).exited };
}

test.each(['gateway', 'mcp'])('the %s service serves tools, and is healthy until it is stopped', async (name) => {
  const box = sandbox();
  const { child, url, check } = await start(box, name, { MCP_AUTH_TOKEN: 'of-the-mcp-service' });
  const token = name === 'mcp' ? 'of-the-mcp-service' : box.read('token').trim();
  const client = await connect(box, { to: { url, headers: { authorization: `Bearer ${token}` } } });
  const names = (await client.listTools()).tools.map((tool) => tool.name);
  expect(names).toContain(name === 'mcp' ? 'colony_work' : 'mcp__gateway__search_tools');
  expect(await check()).toBe(0);
  await client.close();
  child.kill('SIGTERM');
  expect([await child.exited, await check()]).toEqual([0, 1]);
});

test('the image has both programs, runs under an init and not as root, and keeps its home in a volume', () => {
  for (const [name, file] of Object.entries(bin))
    expect(lastStage).toContain(`ln -s /app/${file} /usr/local/bin/${name}`);
  expect(lastStage).toMatch(new RegExp(`apt-get install .*\\b${JSON.parse(instruction('ENTRYPOINT'))[0]}\\b`));
  expect(instruction('USER')).toMatch(/^[1-9]\d*:[1-9]\d*$/);
  expect([instruction('VOLUME'), instruction('EXPOSE')]).toEqual([IMAGE.env.GATEWAY_HOME, IMAGE.env.MCP_PORT]);
  for (const { ports, volumes, stop_grace_period } of [compose.services.gateway, compose.services.mcp]) {
    expect(ports[0].split(':').at(-1)).toBe(IMAGE.env.MCP_PORT);
    expect(volumes[0].split(':')[1]).toBe(IMAGE.env.GATEWAY_HOME);
    expect(parseDuration(stop_grace_period)).toBeGreaterThan(DEFAULT_SETTINGS.limits.drainTimeout + 5000);
  }
});

test('the build is given every folder of source, and no .env', () => {
  const rules = read('.dockerignore').match(/^[^#\n].*/gm);
  const allowed = rules.filter((rule) => rule.startsWith('!')).map((rule) => rule.slice(1));
  const bundled = read('dist/programs.cjs').match(/(?<=\{")[\w-]+(?=\/\S+\.ts"\(\))/g);
  const sources = [...new Set(bundled)].filter((folder) => folder !== 'node_modules');
  expect(sources).toContain('gateway');
  expect(allowed).toEqual(expect.arrayContaining(sources));
  expect(allowed.filter((path) => !existsSync(join(ROOT, path)))).toEqual([]);
  expect([rules[0], rules.includes('**/.env')]).toEqual(['*', true]);
});

test('every variable in .env.example is read by Compose or by the program', () => {
  const program = read('dist/programs.cjs').replaceAll('\\\n', '');
  const isRead = (name) => read('compose.yaml').includes(`\${${name}:`) || program.includes(name);
  const names = read('.env.example').match(/(?<=^#?)[A-Z_]+(?==)/gm);
  expect(names.filter((name) => !isRead(name))).toEqual(['COMPOSE_PROFILES']);
});
