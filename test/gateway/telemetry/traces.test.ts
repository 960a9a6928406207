import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { connect, ERAS, textOf } from '../../support/clients.ts';
import { collector } from '../../support/collector.ts';
import { postModern } from '../../support/raw-client.ts';
import { ROOT, Sandbox, sandbox } from '../../support/sandbox.ts';
import { fake } from '../../support/servers.ts';

const PRIVATE = 'only-for-the-server';
const SERVER_KIND = 2;
const ERROR_STATUS = 2;
const POLICY = {
  'mcp::call': [
    { match: { tool: 'pid' }, action: 'reject' },
    { match: { tool: 'sleep' }, action: 'ask' },
    { action: 'approve' },
  ],
};

function parent(flags = '01') {
  const [traceId, spanId] = [16, 8].map((size) => randomBytes(size).toString('hex'));
  return { traceId, spanId, traceparent: `00-${traceId}-${spanId}-${flags}` };
}

async function scene(box, variables = ({ url }) => ({ OTEL_EXPORTER_OTLP_ENDPOINT: url })) {
  const sink = await collector(box);
  const server = fake(box, { extend: join(ROOT, 'test/support/behaviours/failing.js'), uris: [`note://${PRIVATE}`] });
  box.write('policy.json', POLICY);
  const gateway = await box.configure({ s: server.entry }).serve([], { env: variables(sink) });
  const call = (tool, input, _meta, headers) =>
    postModern(gateway, 'tools/call', { name: `mcp__s__${tool}`, arguments: input, _meta }, { headers });
  const spansOf = async ({ traceId }, count = 1) => {
    const found = () => sink.spans.filter((span) => span.traceId === traceId);
    await expect.poll(found).toHaveLength(count);
    return found();
  };
  const stop = () => gateway.child.kill('SIGTERM') && gateway.child.exited;
  return { sink, gateway, call, spansOf, stop, lastMeta: () => server.calls().at(-1)._meta };
}

describe('with an endpoint', () => {
  const box = new Sandbox();
  let on;
  beforeAll(async () => {
    on = await scene(box, ({ url }) => ({
      OTEL_EXPORTER_OTLP_ENDPOINT: url,
      OTEL_EXPORTER_OTLP_HEADERS: 'x-api-key=for-the-collector',
      OTEL_RESOURCE_ATTRIBUTES: 'deployment.environment.name=test',
      OTEL_SERVICE_NAME: 'front-door',
      OTEL_BSP_SCHEDULE_DELAY: '10',
    }));
  });
  afterAll(() => box.close());

  test.each(ERAS)("a %s client's trace goes on through the gateway's span to the server", async (era) => {
    const client = await connect(box, { era, to: on.gateway });
    const { traceparent, ...from } = parent();
    const _meta = { traceparent, tracestate: 'a=1,b=2', baggage: 'c=3' };
    expect(textOf(await client.call('mcp__s__echo', { text: 'hi' }, { _meta }))).toBe('hi');
    const [span] = await on.spansOf(from);
    expect(span).toMatchObject({
      name: 'tools/call echo',
      kind: SERVER_KIND,
      parentSpanId: from.spanId,
      traceState: 'a=1,b=2',
      status: { code: 0 },
      events: [{ name: 'gateway.forward' }],
      resource: { 'service.name': 'front-door', 'deployment.environment.name': 'test' },
    });
    expect(span.attributes).toEqual({
      'mcp.method.name': 'tools/call',
      'mcp.protocol.version': era === 'modern' ? '2026-07-28' : '2025-11-25',
      'gen_ai.operation.name': 'execute_tool',
      'gen_ai.tool.name': 'echo',
      'gateway.server': 's',
      'gateway.decision': 'approve',
      'gateway.outcome': 'ok',
    });
    expect(on.lastMeta()).toEqual({ ..._meta, traceparent: `00-${from.traceId}-${span.spanId}-01` });
    expect(on.sink.requests[0]).toMatchObject({ path: '/v1/traces', headers: { 'x-api-key': 'for-the-collector' } });
  });

  test.each(ERAS)('a %s request has its HTTP header as the parent, or as a link if _meta names one', async (era) => {
    const [header, own] = [parent(), parent()];
    const headers = { ...on.gateway.headers, traceparent: header.traceparent, tracestate: 'proxy=1' };
    const elicit = () => ({ action: 'accept', content: { decision: 'no' } });
    const client = await connect(box, { era, to: { url: on.gateway.url, headers }, elicit });
    await client.call('mcp__s__echo');
    const [span] = await on.spansOf(header);
    expect(span.parentSpanId).toBe(header.spanId);
    expect(on.lastMeta()).toEqual({ traceparent: `00-${header.traceId}-${span.spanId}-01`, tracestate: 'proxy=1' });

    await client.call('mcp__s__echo', {}, { _meta: { traceparent: own.traceparent } });
    const [linked] = await on.spansOf(own);
    expect(linked).toMatchObject({ parentSpanId: own.spanId, links: [{ spanId: header.spanId }] });
    expect(on.lastMeta().tracestate).toBeUndefined();

    // Every round of a call that asks a person stays in the trace.
    await client.call('mcp__s__sleep', { ms: 0, era });
    const last = () => on.sink.spans.findLast(({ traceId }) => traceId === header.traceId).attributes;
    await expect.poll(last).toMatchObject({ 'gateway.decision': 'ask', 'error.type': 'APPROVAL_DECLINED' });
  });

  test.each([[undefined], ['00-1-2-01'], [`00-${'0'.repeat(32)}-${'0'.repeat(16)}-01`], [{ a: 1 }]])(
    'a traceparent of %j starts a new trace, without the state that came with it',
    async (traceparent) => {
      await on.call('echo', {}, { traceparent, tracestate: 'a=1' });
      const meta = on.lastMeta();
      const [span] = await on.spansOf({ traceId: meta.traceparent.split('-')[1] });
      expect([span.parentSpanId, meta.tracestate]).toEqual([undefined, undefined]);
    },
  );

  test('a trace that the client did not sample is passed on, and not recorded', async () => {
    const [unsampled, next] = [parent('00'), parent()];
    await on.call('echo', {}, { traceparent: unsampled.traceparent });
    expect(on.lastMeta().traceparent).toMatch(new RegExp(`^00-${unsampled.traceId}-\\w{16}-00$`));
    await on.call('echo', {}, { traceparent: next.traceparent });
    await on.spansOf(next);
    await on.spansOf(unsampled, 0);
  });

  test("failures are told apart, and no span holds a caller's or a server's words", async () => {
    const { traceparent, ...from } = parent();
    const _meta = { traceparent };
    const text = PRIVATE;
    await on.call('echo', { text }, _meta);
    await on.call('fail', { text }, _meta);
    for (const code of [-32603, -32602, text]) await on.call('error', { code, text }, _meta);
    await on.call('pid', { text }, _meta);
    await on.call(text, {}, _meta);
    await postModern(on.gateway, 'prompts/get', { name: 'mcp__s__greet', arguments: { text }, _meta });
    await postModern(on.gateway, 'resources/read', { uri: `note://${text}`, _meta });
    await postModern(on.gateway, text, { _meta });
    const spans = await on.spansOf(from, 10);
    expect(
      spans.map(({ name, attributes }) => [name, attributes['error.type'], attributes['rpc.status_code']]),
    ).toEqual([
      ['tools/call echo', undefined, undefined],
      ['tools/call fail', 'tool_error', undefined],
      ['tools/call error', '-32603', '-32603'],
      ['tools/call error', undefined, '-32602'],
      ['tools/call error', '-32603', '-32603'],
      ['tools/call pid', 'POLICY_REJECTED', undefined],
      ['tools/call', undefined, '-32602'],
      ['prompts/get greet', undefined, undefined],
      ['resources/read', undefined, undefined],
      ['_OTHER', undefined, '-32601'],
    ]);
    for (const { status, attributes } of spans) expect(status.code === ERROR_STATUS).toBe('error.type' in attributes);
    expect(spans[7].attributes['gen_ai.prompt.name']).toBe('greet');
    const sent = on.sink.requests.map(({ body }) => body).join();
    for (const secret of [PRIVATE, on.gateway.token, 'for-the-collector']) expect(sent).not.toContain(secret);
  });
});

test.each([
  ['no endpoint', { OTEL_EXPORTER_OTLP_ENDPOINT: '' }, ''],
  ['OTEL_SDK_DISABLED', { OTEL_SDK_DISABLED: 'TRUE' }, ''],
  ['OTEL_TRACES_EXPORTER=none', { OTEL_TRACES_EXPORTER: 'none' }, ''],
  ['grpc', { OTEL_EXPORTER_OTLP_PROTOCOL: 'grpc' }, 'OTEL_EXPORTER_OTLP_PROTOCOL is grpc'],
  ['an endpoint that is no URL', { OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: 'nowhere' }, 'TRACES_ENDPOINT is not a URL'],
])('with %s nothing is sent, and _meta passes untouched', async (_name, more, complaint) => {
  const off = await scene(sandbox(), ({ url }) => ({ OTEL_EXPORTER_OTLP_ENDPOINT: url, ...more }));
  const _meta = { traceparent: parent().traceparent, tracestate: 'not valid' };
  await off.call('echo', {}, _meta);
  expect(off.lastMeta()).toEqual(_meta);
  await off.call('echo', {}, {}, { traceparent: parent().traceparent });
  expect(off.lastMeta()).toBeUndefined();
  await off.stop();
  expect(off.sink.requests).toEqual([]);
  expect(/Traces are off.*/.exec(off.gateway.child.output.stderr)?.[0] ?? '').toMatch(complaint || /^$/);
});

test('spans are sent at stop, to the endpoint for traces, and OTEL_PROPAGATORS=none keeps them to itself', async () => {
  const { sink, call, stop, lastMeta } = await scene(sandbox(), ({ url }) => ({
    OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: `${url}/spans`,
    OTEL_BSP_SCHEDULE_DELAY: '600000',
    OTEL_PROPAGATORS: 'none',
  }));
  const { traceparent } = parent();
  await call('echo', {}, { traceparent });
  expect([lastMeta(), sink.spans]).toEqual([{ traceparent }, []]);
  expect(await stop()).toBe(0);
  expect(sink.requests.map(({ path }) => path)).toEqual(['/spans']);
  expect(sink.spans).toMatchObject([{ name: 'tools/call echo', resource: { 'service.name': 'colony-gateway' } }]);
  expect(sink.spans[0].parentSpanId).toBeUndefined();
});

test('the sampler comes from the environment, and a collector that hangs holds up neither calls nor exit', async () => {
  const { sink, call, stop, lastMeta } = await scene(sandbox(), ({ url }) => ({
    OTEL_EXPORTER_OTLP_ENDPOINT: url,
    OTEL_TRACES_SAMPLER: 'parentbased_traceidratio',
    OTEL_TRACES_SAMPLER_ARG: '0',
    OTEL_BSP_SCHEDULE_DELAY: '10',
    // Longer than a test may take.
    OTEL_EXPORTER_OTLP_TIMEOUT: '600000',
    OTEL_BSP_EXPORT_TIMEOUT: '600000',
  }));
  sink.hangs = true;
  await call('echo');
  expect(lastMeta().traceparent).toMatch(/-00$/);
  await call('echo', {}, { traceparent: parent().traceparent });
  await expect.poll(() => sink.requests.length).toBe(1);
  const { answer } = await call('echo', { text: 'still here' }, { traceparent: parent().traceparent });
  expect(textOf(answer.result)).toBe('still here');
  expect(await stop()).toBe(0);
});

test('a collector that fails is reported once, however many batches are lost', async () => {
  const { sink, gateway, call, stop } = await scene(sandbox(), ({ url }) => ({
    OTEL_EXPORTER_OTLP_ENDPOINT: url,
    OTEL_BSP_SCHEDULE_DELAY: '10',
    OTEL_EXPORTER_OTLP_TIMEOUT: '100',
  }));
  sink.hangs = true;
  await expect.poll(() => call('echo').then(() => sink.requests.length)).toBeGreaterThan(2);
  await stop();
  expect(gateway.child.output.stderr.match(/Spans were lost/g)).toHaveLength(1);
});
