import { expect, vi } from 'vitest';
import { exampleBalancer } from './nginx.ts';
import { database, freePort, wire } from './postgres.ts';
import { postModern } from './raw-client.ts';
import { Sandbox } from './sandbox.ts';
import { api, holding } from './team.ts';

/**
 * Two gateways that start together on an empty database, each with a home of its own and its own `wire` to Postgres,
 * behind the example's nginx. `configure` is run on both homes, and everything ends with `box`.
 *
 * Whoever `member` gives reaches the balancer, and has the same credentials for one replica as `one` and `two`.
 */
export async function replicaPair(box, configure) {
  const databaseUrl = await database();
  const ports = [await freePort(), await freePort(), await freePort()];
  const [url, ...urls] = ports.map((port) => `http://127.0.0.1:${port}/mcp`);
  const replica = async (at) => {
    const home = new Sandbox();
    box.onClose(() => home.close());
    configure(home);
    const link = await wire(databaseUrl);
    const env = { GATEWAY_DATABASE_URL: link.url, GATEWAY_SECRET_KEY: 'the same on every replica' };
    const args = ['--port', String(ports[at]), '--trust-proxy', '1', '--public-url', new URL(url).origin];
    const made = {
      home,
      link,
      child: undefined,
      start: async (more) => (made.child = (await home.serve(args, { env: { ...env, ...more } })).child),
    };
    await made.start();
    return made;
  };
  const [one, two] = await Promise.all([replica(1), replica(2)]);
  await exampleBalancer(box, ports);

  const reaching = (headers) => ({ url, headers, one: { url: urls[0], headers }, two: { url: urls[1], headers } });
  const holder = ({ id, token }) => ({ id, token, ...reaching(holding({}, token).headers) });
  const operator = holder(await one.home.json(['token', 'create', '--user', 'ops', '--operator']));
  return {
    one,
    two,
    databaseUrl,
    operator,
    reaching,
    member: async (user, ...teams) => holder((await api(operator.one, '/api/tokens', { user, teams })).body),
    /** Resolves when both replicas list these tools. */
    async listing(...names) {
      for (const to of [operator.one, operator.two])
        await vi.waitFor(async () => expect(await toolNames(to)).toEqual(expect.arrayContaining(names)), 20_000);
    },
  };
}

export async function toolNames(to) {
  return (await postModern(to, 'tools/list')).answer.result.tools.map(({ name }) => name);
}

/** The answer to a modern call of `mcp__NAME`. */
export async function call(to, name, input = {}, more = {}, options) {
  return (await postModern(to, 'tools/call', { name: `mcp__${name}`, arguments: input, ...more }, options)).answer;
}

/** Resolves, once the stream is open, with the messages that it has `heard` so far. With a body it is a POST. */
export async function listenTo(to, body) {
  const controller = new AbortController();
  const response = await fetch(to.url, {
    method: body ? 'POST' : 'GET',
    body,
    headers: { accept: 'application/json, text/event-stream', 'content-type': 'application/json', ...to.headers },
    signal: controller.signal,
  });
  const stream = { status: response.status, isOpen: true, heard: [], close: () => controller.abort() };
  const read = async () => {
    let text = '';
    for await (const piece of response.body.pipeThrough(new TextDecoderStream()))
      stream.heard = ((text += piece).match(/(?<=^data: ).*(?=\n)/gm) ?? []).map((line) => JSON.parse(line));
  };
  void read()
    .catch(() => {})
    .then(() => (stream.isOpen = false));
  return stream;
}
