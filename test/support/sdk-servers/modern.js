// A modern-only server on SDK 2.x, which asks its client through input_required rounds.
// Usage: node modern.js [--http] [--port N] [--label X]. Over HTTP its one line on stdout is its URL.
import { randomBytes } from 'node:crypto';
import { parseArgs } from 'node:util';
import {
  completable,
  createRequestStateCodec,
  inputRequired,
  McpServer,
  ResourceNotFoundError,
  ResourceTemplate,
} from '@modelcontextprotocol/server';
import { InMemoryTaskStore, TasksExtension } from '@modelcontextprotocol/server/ext/tasks';
import { z } from 'zod';
import { createResources } from './resources.js';
import { serveModern } from './serve-modern.js';
import { answersResult, ASKING_TOOLS, instructions, JOB, jobResult, json, registerSurface, text } from './surface.js';

const { values: options } = parseArgs({
  options: { http: { type: 'boolean' }, port: { type: 'string' }, label: { type: 'string', default: 'modern' } },
});

const resources = createResources(options.label);
const taskStore = new InMemoryTaskStore();
// Signed, so that a state changed in transit is refused before any handler runs.
const stateCodec = createRequestStateCodec({ key: randomBytes(32) });

function buildServer(changes) {
  const tasks = new TasksExtension(taskStore, { defaultPollIntervalMs: 20 });
  const server = new McpServer(
    { name: 'modern-test-server', version: '1.0.0' },
    {
      instructions: instructions(options.label),
      capabilities: { logging: {}, resources: { subscribe: true } },
      requestState: { verify: stateCodec.verify },
      extensions: [tasks],
    },
  );
  registerSurface(server, {
    ...changes,
    completable,
    promptArguments: (shape) => z.object(shape),
    call: describeCall,
    addResource: resources.add,
  });
  registerResources(server);
  registerAskingTools(server);
  registerModernTools(server, tasks);
  return server;
}

function describeCall({ mcpReq }) {
  // The SDK moves the protocol's own keys out of _meta, into the envelope.
  const meta = { ...mcpReq.envelope, ...mcpReq._meta };
  return { signal: mcpReq.signal, meta, notify: mcpReq.notify, log: mcpReq.log };
}

function registerResources(server) {
  resources.registerTemplate(server, ResourceTemplate);
  server.server.setRequestHandler('resources/list', resources.list);
  server.server.setRequestHandler('resources/read', ({ params: { uri } }) => {
    const result = resources.read(uri);
    if (!result) throw new ResourceNotFoundError(uri);
    return result;
  });
}

function registerAskingTools(server) {
  for (const [name, { description, inputSchema = z.object({}), rounds }] of Object.entries(ASKING_TOOLS)) {
    server.registerTool(name, { description, inputSchema }, async (input, { mcpReq }) => {
      const state = mcpReq.requestState();
      if (mcpReq.inputResponses && state?.tool !== name)
        throw new Error('The retry did not bring back its requestState');
      const answers = [...(state?.answers ?? [])];
      const answer = mcpReq.inputResponses?.[`round_${answers.length + 1}`];
      if (answer) answers.push(answer);

      const request = rounds(input)[answers.length];
      if (!request) return answersResult(answers);
      return inputRequired({
        inputRequests: { [`round_${answers.length + 1}`]: request },
        requestState: await stateCodec.mint({ tool: name, answers }),
      });
    });
  }
}

function registerModernTools(server, tasks) {
  server.registerTool('list_result', { description: 'Returns an array.', outputSchema: z.array(z.number()) }, () => ({
    ...json([1, 2, 3]),
    structuredContent: [1, 2, 3],
  }));
  server.registerTool(
    'regional',
    {
      description: 'Returns its region, which HTTP mirrors in a header.',
      inputSchema: z.object({ region: z.string().meta({ 'x-mcp-header': 'Region' }) }),
    },
    ({ region }) => text(region),
  );
  server.registerTool('job', JOB, async ({ ms }, context) => {
    const created = await tasks.create(context);
    const task = taskStore.handle(created.taskId);
    setTimeout(() => task.complete(jobResult(ms)), ms).unref();
    return created;
  });
}

await serveModern(buildServer, options);
