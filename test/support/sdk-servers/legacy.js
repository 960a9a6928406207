// A legacy-era server on SDK 1.x, which asks its client through requests of its own.
// Usage: node legacy.js [--http | --sse] [--port N] [--label X]. Over HTTP its one line on stdout is its URL.
import { randomUUID } from 'node:crypto';
import { parseArgs } from 'node:util';
import { InMemoryTaskStore } from '@modelcontextprotocol/sdk/experimental/tasks/stores/in-memory.js';
import { completable } from '@modelcontextprotocol/sdk/server/completable.js';
import { McpServer, ResourceTemplate } from '@modelcontextprotocol/sdk/server/mcp.js';
import { SSEServerTransport } from '@modelcontextprotocol/sdk/server/sse.js';
import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js';
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js';
import {
  ListResourcesRequestSchema,
  LoggingLevelSchema,
  McpError,
  ReadResourceRequestSchema,
  SetLevelRequestSchema,
  SubscribeRequestSchema,
  UnsubscribeRequestSchema,
  UrlElicitationRequiredError,
} from '@modelcontextprotocol/sdk/types.js';
import { z } from 'zod';
import { listenOnLoopback, refuseUnknownSession, sessionHandler } from './loopback.js';
import { createResources } from './resources.js';
import { answersResult, ASKING_TOOLS, instructions, JOB, jobResult, registerSurface, text } from './surface.js';

const RESOURCE_NOT_FOUND = -32002;

const { values: options } = parseArgs({
  options: {
    http: { type: 'boolean' },
    sse: { type: 'boolean' },
    port: { type: 'string' },
    label: { type: 'string', default: 'legacy' },
  },
});

const resources = createResources(options.label);
const sessions = new Set();
const additions = [];
const refusedKeys = new Set();

function buildServer() {
  const server = new McpServer(
    { name: 'legacy-test-server', version: '1.0.0' },
    {
      instructions: instructions(options.label),
      capabilities: {
        logging: {},
        resources: { subscribe: true },
        tasks: { list: {}, cancel: {}, requests: { tools: { call: {} } } },
      },
      taskStore: new InMemoryTaskStore(),
    },
  );
  const session = { server, subscriptions: new Set(), logLevel: 'debug' };
  sessions.add(session);
  server.server.onclose = () => sessions.delete(session);
  // The SDK's own level filter applies only to messages sent outside a call's stream.
  server.server.setRequestHandler(SetLevelRequestSchema, ({ params }) => {
    session.logLevel = params.level;
    return {};
  });

  registerSurface(server, {
    completable,
    promptArguments: (shape) => shape,
    call: (extra) => describeCall(session, extra),
    addResource: resources.add,
    extend,
    resourceUpdated,
  });
  registerResources(session);
  registerAskingTools(server);
  registerJob(server);
  for (const register of additions) register(server);
  return server;
}

function describeCall(session, extra) {
  const severity = (level) => LoggingLevelSchema.options.indexOf(level);
  return {
    signal: extra.signal,
    meta: extra._meta ?? {},
    notify: extra.sendNotification,
    async log(level, data) {
      if (severity(level) < severity(session.logLevel)) return;
      await extra.sendNotification({ method: 'notifications/message', params: { level, data } });
    },
  };
}

function extend(_lists, register) {
  additions.push(register);
  for (const { server } of sessions) register(server);
}

async function resourceUpdated(uri) {
  for (const { server, subscriptions } of sessions) {
    if (subscriptions.has(uri)) await server.server.sendResourceUpdated({ uri });
  }
}

function registerResources({ server, subscriptions }) {
  resources.registerTemplate(server, ResourceTemplate);
  server.server.setRequestHandler(ListResourcesRequestSchema, resources.list);
  server.server.setRequestHandler(ReadResourceRequestSchema, ({ params: { uri } }) => {
    const result = resources.read(uri);
    if (!result) throw new McpError(RESOURCE_NOT_FOUND, 'Resource not found', { uri });
    return result;
  });
  server.server.setRequestHandler(SubscribeRequestSchema, ({ params }) => {
    subscriptions.add(params.uri);
    return {};
  });
  server.server.setRequestHandler(UnsubscribeRequestSchema, ({ params }) => {
    subscriptions.delete(params.uri);
    return {};
  });
}

function registerAskingTools(server) {
  for (const [name, { description, inputSchema = z.object({}), rounds }] of Object.entries(ASKING_TOOLS)) {
    server.registerTool(name, { description, inputSchema }, async (input, extra) => {
      const answers = [];
      for (const request of rounds(input)) answers.push(await ask(server.server, request, extra));
      return answersResult(answers);
    });
  }
  server.registerTool(
    'url_required',
    {
      description: 'Demands a URL elicitation the first time it sees a key, and succeeds afterwards.',
      inputSchema: z.object({ key: z.string().default('') }),
    },
    ({ key }) => {
      if (refusedKeys.has(key)) return text('authorized');
      refusedKeys.add(key);
      throw new UrlElicitationRequiredError([
        { mode: 'url', elicitationId: randomUUID(), message: 'Sign in first', url: 'https://example.invalid/sign-in' },
      ]);
    },
  );
}

function ask(protocol, { method, params }, extra) {
  const related = { relatedRequestId: extra.requestId, signal: extra.signal };
  if (method === 'roots/list') return protocol.listRoots(params, related);
  if (method === 'sampling/createMessage') return protocol.createMessage(params, related);
  return protocol.elicitInput(params.mode === 'url' ? { ...params, elicitationId: randomUUID() } : params, related);
}

function registerJob(server) {
  server.experimental.tasks.registerToolTask(
    'job',
    { ...JOB, execution: { taskSupport: 'required' } },
    {
      async createTask({ ms }, { taskStore }) {
        // No lifetime: the store's expiry timer would keep the process alive after its stdin closes.
        const task = await taskStore.createTask({ ttl: null, pollInterval: 20 });
        const finish = async () => {
          const { status } = await taskStore.getTask(task.taskId);
          if (status === 'working') await taskStore.storeTaskResult(task.taskId, 'completed', jobResult(ms));
        };
        setTimeout(() => finish().catch(console.error), ms).unref();
        return { task };
      },
      getTask: (_input, { taskId, taskStore }) => taskStore.getTask(taskId),
      getTaskResult: (_input, { taskId, taskStore }) => taskStore.getTaskResult(taskId),
    },
  );
}

/** The HTTP+SSE transport of 2024-11-05. */
function sseHandler() {
  const transports = new Map();
  return async (request, response) => {
    const url = new URL(request.url, 'http://127.0.0.1');
    if (request.method === 'GET' && url.pathname === '/sse') {
      const transport = new SSEServerTransport('/messages', response);
      transports.set(transport.sessionId, transport);
      response.on('close', () => transports.delete(transport.sessionId));
      await buildServer().connect(transport);
    } else if (request.method === 'POST' && url.pathname === '/messages') {
      const transport = transports.get(url.searchParams.get('sessionId'));
      if (transport) await transport.handlePostMessage(request, response);
      else refuseUnknownSession(response);
    } else {
      response.writeHead(url.pathname === '/sse' ? 405 : 404).end();
    }
  };
}

const { port } = options;
if (options.sse) await listenOnLoopback(sseHandler(), { port, path: '/sse' });
else if (options.http) await listenOnLoopback(sessionHandler(StreamableHTTPServerTransport, buildServer), { port });
else await buildServer().connect(new StdioServerTransport());
