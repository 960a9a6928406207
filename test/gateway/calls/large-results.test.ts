import { Ajv2020 } from 'ajv/dist/2020.js';
import fc from 'fast-check';
import { expect, onTestFinished, test, vi } from 'vitest';
import { outlineOf } from '../../../gateway/calls/large-results/outline.ts';
import { shortenStructured } from '../../../gateway/calls/large-results/shorten-structured.ts';
import { PART_LENGTH, StoredResults } from '../../../gateway/calls/large-results/table.ts';
import { Json } from '../../../protocol/json.ts';
import { textOf } from '../../support/clients.ts';
import { inProcessGateway } from '../../support/in-process.ts';
import { hasNginx } from '../../support/nginx.ts';
import { hasPostgres } from '../../support/postgres.ts';
import { modernMeta, rawGateway } from '../../support/raw-client.ts';
import { call, replicaPair } from '../../support/replicas.ts';
import { sandbox } from '../../support/sandbox.ts';
import { fake, official } from '../../support/servers.ts';

const LIMIT = 4096;
const READ = 'mcp__gateway__read_result';
const LOG = Array.from({ length: 900 }, (_, at) => `line ${at} "é😀\0"`).join('\n');

const sizeOf = (result) => Buffer.byteLength(JSON.stringify(result));
const aboutOf = (result) => result._meta?.['gateway/result'];

/** A server whose tool `give` returns the result that it is sent. */
function giving(box) {
  const extend = box.write('give.mjs', 'export default (server) => { server.tools.give = (result) => result; };');
  return fake(box, { extend }).entry;
}

async function limited(settings = { defaults: { maxResult: LIMIT } }) {
  const box = sandbox();
  box.configure({ s: giving(box), free: { ...giving(box), maxResult: false } }, settings);
  const gateway = await inProcessGateway(box);
  return { box, gateway, client: await gateway.connect() };
}

async function readAll(read, first) {
  let text = first.content[0].text;
  const { id, nextOffset } = aboutOf(first);
  for (let offset = nextOffset; offset !== undefined;) {
    const page = await read({ id, offset });
    expect(sizeOf(page)).toBeLessThanOrEqual(LIMIT);
    expect(page.content[0].text.isWellFormed()).toBe(true);
    text += page.content[0].text;
    offset = aboutOf(page).nextOffset;
  }
  return text;
}

test('a large result is cut to the limit, and read_result gives all the rest or finds text in it', async () => {
  const { client } = await limited();
  const cut = await client.call('mcp__s__echo', { text: LOG });
  const { id } = aboutOf(cut);
  expect(sizeOf(cut)).toBeLessThanOrEqual(LIMIT);
  expect(sizeOf(cut)).toBeGreaterThan(LIMIT * 0.9);
  expect(cut.content.at(-1)).toMatchObject({
    text: expect.stringMatching(`900 lines.*${READ}.*${id}`),
    _meta: { 'gateway/notice': { type: 'result-cut' } },
  });
  expect(await readAll((input) => client.call(READ, input), cut)).toBe(LOG);
  const read = async (input) => (await client.call(READ, { id, ...input })).content[0].text;
  expect(await read({ offset: 5, length: 3 })).toBe(LOG.slice(5, 8));
  expect(await read({ find: 'LINE 777 ' })).toBe(`${LOG.indexOf('line 777 ')}: line 777 "é😀\0"`);
  expect(await read({ find: 'line.*' })).toBe('No match.');
  expect(aboutOf(await client.call(READ, { id, find: 'line' })).nextOffset).toBe(LOG.indexOf('line 50 '));
  expect(await read({ offset: 1e9 })).toContain(`ends at offset ${LOG.length}`);

  const long = `${'x'.repeat(4 * PART_LENGTH - 3)}needle${'y'.repeat(500)}`;
  const second = { id: aboutOf(await client.call('mcp__s__echo', { text: long })).id };
  expect(await read({ ...second, find: 'needle' })).toMatch(RegExp(`^${4 * PART_LENGTH - 3}: x+needley+$`));
  expect(await read({ ...second, offset: 4 * PART_LENGTH - 4, length: 8 })).toBe('xneedley');

  expect(await client.call('mcp__s__echo', { text: 'small' })).toEqual({ content: [{ type: 'text', text: 'small' }] });
  expect(textOf(await client.call('mcp__free__echo', { text: LOG }))).toBe(LOG);
});

test('without the key, nothing is cut and read_result is not listed', async () => {
  const { client, gateway, box } = await limited({});
  const isListed = async () => (await client.listTools()).tools.some(({ name }) => name === READ);
  expect([textOf(await client.call('mcp__s__echo', { text: LOG })), await isListed()]).toEqual([LOG, false]);
  gateway.save('servers.json', { servers: { s: { ...giving(box), maxResult: '4KiB' } } });
  expect(await isListed()).toBe(true);
});

test('only its caller reads a result, while they may use the tool, and for an hour', async () => {
  const profiles = { other: { servers: ['free'] } };
  const { client, gateway, box } = await limited({ defaults: { maxResult: LIMIT }, profiles });
  const { id } = aboutOf(await client.call('mcp__s__echo', { text: LOG }));
  for (const who of [{ user: 'else' }, { isMember: true }, { workspace: box.root }, { options: { profile: 'other' } }])
    expect(textOf(await (await gateway.connect(who)).call(READ, { id }))).toContain('no such result');
  expect((await (await gateway.connect()).call(READ, { id })).isError).toBeUndefined();
  vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + 3_600_001 });
  onTestFinished(() => vi.useRealTimers());
  expect(textOf(await client.call(READ, { id }))).toContain('no such result');
});

test('secrets stay masked in what is stored, also one that is a fixed argument', async () => {
  const box = sandbox();
  const secret = 'plum-9f8e7d6c5b4a39281706';
  await box.run(['secret', 'set', 'key'], { input: secret });
  box.configure({
    s: {
      ...fake(box, { tools: ['tell'] }).entry,
      maxResult: LIMIT,
      tools: { tell: { arguments: { key: '${secret:key}' } } },
    },
  });
  const gateway = await inProcessGateway(box);
  const client = await gateway.connect();
  const text = await readAll((input) => client.call(READ, input), await client.call('mcp__s__tell', { log: LOG }));
  const kept = [text, await gateway.endpoints.store.tables().selectFrom('stored_result_parts').selectAll().execute()];
  expect(text).toMatch(/line 899.*"key":"/s);
  expect(JSON.stringify([kept, await gateway.admin.audit.read({ limit: 50 })])).not.toContain(secret);
});

test.each([
  ['legacy', 'tasks/result', undefined],
  ['modern', 'tasks/get', modernMeta({ extensions: { 'io.modelcontextprotocol/tasks': {} } })],
])("a %s task's result is cut too", async (era, method, _meta) => {
  const box = sandbox();
  const extend = box.write(
    'task.mjs',
    `export default ({ tools, methods, text }) => {
      const [task, result] = [{ taskId: 'one', status: 'completed' }, text('x'.repeat(9000))];
      tools.job = () => (${era === 'modern'} ? { resultType: 'task', ...task } : { task });
      Object.assign(methods, { 'tasks/result': () => result, 'tasks/get': () => ({ ...task, result }) });
    };`,
  );
  const client = await rawGateway(box.configure({ s: { ...fake(box, { era, extend }).entry, maxResult: LIMIT } }));
  const created = (await client.call('mcp__s__job', {}, { _meta, task: _meta ? undefined : {} })).result;
  const { result } = await client.request(method, { taskId: (created.task ?? created).taskId, _meta });
  const read = async (input) => (await client.call(READ, input)).result;
  expect(await readAll(read, result.result ?? result)).toBe('x'.repeat(9000));
});

test('a result stays whole where the model could not read the rest', async () => {
  const { client, gateway } = await limited();
  gateway.save('policy.json', { 'mcp::call': [{ match: { server: 's' }, action: 'approve' }, { action: 'reject' }] });
  expect(textOf(await client.call('mcp__s__echo', { text: LOG }))).toBe(LOG);
});

test('images and structured content without a schema are stored too, and an error stays an error', async () => {
  const { client } = await limited();
  const image = { type: 'image', mimeType: 'image/png', data: 'AAAA'.repeat(3000) };
  const structuredContent = { rows: LOG.split('\n') };
  const content = [{ type: 'text', text: 'Done.' }, image];
  const cut = await client.call('mcp__s__give', { content, structuredContent, isError: true });
  expect([sizeOf(cut) <= LIMIT, cut.isError, cut.structuredContent]).toEqual([true, true, undefined]);
  expect(await readAll((input) => client.call(READ, input), cut)).toBe(`Done.\n${JSON.stringify(structuredContent)}`);
  expect((await client.call(READ, { id: `${aboutOf(cut).id}.1` })).content[1]).toEqual(image);
});

test("the official client accepts the filesystem server's cut result, also on its own endpoint", async () => {
  const box = sandbox();
  const path = box.write(`${box.workspace}/big.log`, LOG);
  box.configure({ files: { ...official('filesystem', box.workspace), maxResult: LIMIT } });
  const client = await (await inProcessGateway(box)).connect({ only: 'files' });
  expect((await client.listTools()).tools.find(({ name }) => name === 'read_text_file').outputSchema).toBeDefined();
  const cut = await client.call('read_text_file', { path });
  expect(sizeOf(cut)).toBeLessThanOrEqual(LIMIT);
  expect(cut.structuredContent.content).toMatch(/^line 0 .*…$/s);
  expect(await readAll((input) => client.call('read_result', input), cut)).toBe(LOG);
});

test("the oldest results make way, first within a user's own quota", async () => {
  const { store } = (await limited()).gateway.endpoints;
  const stored = new StoredResults(store, { user: { results: 2, bytes: 1000 }, all: { results: 3, bytes: 1e6 } });
  vi.useFakeTimers({ toFake: ['Date'] });
  onTestFinished(() => vi.useRealTimers());
  const saved = [];
  const save = async (user, text) => {
    vi.advanceTimersByTime(1);
    const id = await stored.save({ user }, { server: 's', tool: 't', max_result: LIMIT }, { text, attachments: [] });
    saved.push({ user, id, text });
    const found = await Promise.all(saved.map((one) => stored.find(one, one.id)));
    return saved
      .filter((_one, at) => found[at])
      .map((one) => one.text[0])
      .join('');
  };
  const steps = [
    ['ann', 'a'],
    ['bob', 'b'],
    ['bob', 'c'],
    ['bob', 'd'],
    ['cy', 'e'],
    ['bob', 'f'.repeat(2000)],
  ];
  const kept = [];
  for (const [user, text] of steps) kept.push(await save(user, text));
  expect(kept).toEqual(['a', 'ab', 'abc', 'acd', 'cde', 'ef']);
  vi.advanceTimersByTime(3_600_000);
  await stored.sweep();
  expect(await store.tables().selectFrom('stored_result_parts').selectAll().execute()).toEqual([]);
});

test.skipIf(!hasPostgres || !hasNginx)('one replica reads what another has stored', async () => {
  const box = sandbox();
  const servers = { s: { ...giving(box), maxResult: LIMIT } };
  const pair = await replicaPair(box, (home) => home.configure(servers));
  await pair.listing('mcp__s__echo');
  const [ann, bob] = [await pair.member('ann'), await pair.member('bob')];
  const cut = (await call(ann.one, 's__echo', { text: LOG })).result;
  const reader = (to) => async (input) => (await call(to, 'gateway__read_result', input)).result;
  expect(await readAll(reader(ann.two), cut)).toBe(LOG);
  expect(textOf(await reader(bob.two)({ id: aboutOf(cut).id }))).toContain('no such result');
});

test('an outline gives the shape of JSON, or where the headings are', () => {
  const json = JSON.stringify({ total: 2, items: [{ id: 1, tags: [] }, {}] });
  expect(outlineOf(json, 200)).toBe(
    'JSON: {"total": number, "items": [2 items like {"id": number, "tags": [0 items]}]}',
  );
  expect(outlineOf(json, 10)).toBe('JSON: {2 keys}');
  expect(outlineOf('# One\ntext\n## Two\n', 200)).toBe('3 lines, 2 headings, "# One" at 0, "## Two" at 11');
});

/** Generates a schema together with a generator of values that are valid under it. */
const { typed } = fc.letrec((tie) => {
  const long = (minLength) => fc.string({ unit: 'grapheme', minLength, maxLength: 80, size: 'max' });
  const object = (properties, more) => ({ type: 'object', properties, required: ['a'], ...more });
  return {
    typed: fc.oneof(
      { maxDepth: 3, depthSize: 'max' },
      fc.constantFrom(
        [{ type: 'string' }, long(0)],
        [{ type: 'string', minLength: 20 }, long(20)],
        [{ type: 'string', pattern: 'z$' }, long(0).map((text) => `${text}z`)],
        [{ $ref: '#/$defs/tag' }, fc.constant('tag'.repeat(20))],
        [{ type: 'array', uniqueItems: true, minItems: 2 }, long(30).map((text) => [`${text}1`, `${text}2`])],
        [{ oneOf: [{ type: 'string', maxLength: 9 }, { type: 'string' }] }, long(10)],
      ),
      fc
        .tuple(tie('typed'), fc.nat(3))
        .map(([[items, item], minItems]) => [
          { type: 'array', items, minItems },
          fc.array(item, { minLength: minItems, maxLength: 6 }),
        ]),
      fc
        .tuple(tie('typed'), tie('typed'))
        .chain(([[a, first], [b, second]]) =>
          fc.constantFrom(
            [object({ a, b }), fc.record({ a: first, b: second })],
            [object({ a }, { additionalProperties: b, minProperties: 2 }), fc.record({ a: first, b: second })],
            [{ anyOf: [a, b] }, fc.oneof(first, second)],
            [{ type: 'array', prefixItems: [a, b] }, fc.tuple(first, second)],
          ),
        ),
    ),
  };
});

test('shortened structured content stays valid under its schema', () => {
  const ajv = new Ajv2020({ strict: false });
  let shortened = 0;
  fc.assert(
    fc.property(
      typed.chain(([schema, values]) => fc.tuple(fc.constant(schema), values, fc.nat(400))),
      ([schema, value, bytes]) => {
        const root = { ...schema, $defs: { tag: { enum: ['tag'.repeat(20)] } } };
        const [whole, isValid] = [Json.of(value), ajv.compile(root)];
        const short = shortenStructured(whole, [Json.of(root)], bytes);
        expect([isValid(value), isValid(JSON.parse(short.text))]).toEqual([true, true]);
        if (short.text.length < whole.text.length) shortened++;
      },
    ),
    { seed: 22, numRuns: 300 },
  );
  expect(shortened).toBeGreaterThan(50);
});
