// What legacy.js and modern.js both offer, written once so that the two cannot drift apart.
// Counters belong to the process, so every session and request sees the same ones.
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { APP_URI, UNLISTED_URI } from './resources.js';

export const text = (value) => ({ content: [{ type: 'text', text: String(value) }] });
export const json = (value) => text(JSON.stringify(value));
export const instructions = (label) => `Instructions from ${label}.`;

export const JOB = { description: 'Runs as a task.', inputSchema: z.object({ ms: z.number() }) };
export const jobResult = (ms) => text(`job done after ${ms} ms`);

const form = (message) => ({
  method: 'elicitation/create',
  params: {
    mode: 'form',
    message,
    requestedSchema: { type: 'object', properties: { answer: { type: 'string' } }, required: ['answer'] },
  },
});

/** Tools that ask the client something. `rounds` gives one request for each round. */
export const ASKING_TOOLS = {
  elicit: {
    description: 'Asks the user to fill in a form.',
    inputSchema: z.object({ message: z.string() }),
    rounds: ({ message }) => [form(message)],
  },
  elicit_url: {
    description: 'Asks the user to open a page.',
    rounds: () => [
      {
        method: 'elicitation/create',
        params: { mode: 'url', message: 'Open this page', url: 'https://example.invalid/consent' },
      },
    ],
  },
  elicit_twice: {
    description: 'Asks two questions, one after the other.',
    rounds: () => [form('first'), form('second')],
  },
  sample: {
    description: "Asks the client's model for a message.",
    rounds: () => [
      {
        method: 'sampling/createMessage',
        params: { messages: [{ role: 'user', content: { type: 'text', text: 'Say something' } }], maxTokens: 20 },
      },
    ],
  },
  roots: { description: "Asks for the client's roots.", rounds: () => [{ method: 'roots/list', params: {} }] },
};

export const answersResult = (answers) => json(answers.length === 1 ? answers[0] : answers);

let cancellations = 0;
let growths = 0;

/**
 * `era` holds what differs between the SDKs: `completable`, `promptArguments`, `extend`, `addResource`, `resourceUpdated`, and
 * `call`, which turns a handler's context into `{ signal, meta, notify, log }`.
 */
export function registerSurface(server, era) {
  const tool = (name, config, run) =>
    server.registerTool(name, { inputSchema: z.object({}), ...config }, (input, context) =>
      run(input, era.call(context)),
    );

  tool('echo', { description: 'Returns its text.', inputSchema: z.object({ text: z.string() }) }, (input) =>
    text(input.text),
  );
  tool('structured', { description: 'Returns an object.', outputSchema: z.object({ answer: z.number() }) }, () => ({
    ...json({ answer: 42 }),
    structuredContent: { answer: 42 },
  }));
  tool('meta', { description: "Returns the request's _meta." }, (_input, call) => json(call.meta));
  tool('pid', { description: 'Returns the process id.' }, () => text(process.pid));
  tool('link', { description: 'Links to a resource that no list or template names.' }, () => ({
    content: [{ type: 'resource_link', uri: UNLISTED_URI, name: 'unlisted', mimeType: 'text/plain' }],
  }));
  tool('show_app', { description: 'Shows the app.', _meta: { ui: { resourceUri: APP_URI } } }, () => text('app shown'));
  tool(
    'app_refresh',
    { description: 'For the app alone to call.', _meta: { ui: { resourceUri: APP_URI, visibility: ['app'] } } },
    () => text('app refreshed'),
  );
  registerNotifyingTools(tool);
  registerChangingTools(tool, era);

  const name = era.completable(z.string(), (typed) =>
    ['Admin', 'Auditor', 'Guest'].filter((it) => it.startsWith(typed)),
  );
  server.registerPrompt(
    'greet',
    { description: 'Greets someone.', argsSchema: era.promptArguments({ name }) },
    (input) => userMessage(`Hello, ${input.name}!`),
  );
}

function registerNotifyingTools(tool) {
  tool(
    'progress',
    {
      description: 'Reports progress, pausing after each step.',
      inputSchema: z.object({ steps: z.number().default(3), delayMs: z.number().default(10) }),
    },
    async ({ steps, delayMs }, call) => {
      for (let step = 1; step <= steps; step++) {
        await reportProgress(call, { progress: step, total: steps, message: `step ${step}` });
        await sleep(delayMs, undefined, { signal: call.signal });
      }
      return text(`${steps} steps done`);
    },
  );
  tool('wait', { description: 'Reports that it has started, then waits to be cancelled.' }, async (_input, call) => {
    await reportProgress(call, { progress: 0, message: 'waiting' });
    if (!call.signal.aborted) await once(call.signal, 'abort');
    cancellations++;
    return text('cancelled');
  });
  tool('cancellations', { description: 'Counts the cancelled calls of wait.' }, () => text(cancellations));
  tool('log', { description: 'Logs at three levels.' }, async (_input, call) => {
    for (const level of ['debug', 'info', 'error']) await call.log(level, `${level} message`);
    return text('logged');
  });
}

function registerChangingTools(tool, era) {
  tool(
    'touch',
    { description: 'Tells subscribers that a resource changed.', inputSchema: z.object({ uri: z.string() }) },
    async ({ uri }) => {
      await era.resourceUpdated(uri);
      return text('touched');
    },
  );
  tool('grow', { description: 'Adds a tool, a prompt and a resource, and returns their name.' }, () => {
    const name = `grown_${++growths}`;
    era.addResource(name);
    era.extend(['tools', 'prompts', 'resources'], (server) => {
      server.registerTool(name, { description: 'Added by grow.' }, () => text(name));
      server.registerPrompt(name, { description: 'Added by grow.' }, () => userMessage(name));
      server.sendResourceListChanged();
    });
    return text(name);
  });
}

async function reportProgress(call, params) {
  const { progressToken } = call.meta;
  if (progressToken === undefined) return;
  await call.notify({ method: 'notifications/progress', params: { progressToken, ...params } });
}

function userMessage(message) {
  return { messages: [{ role: 'user', content: { type: 'text', text: message } }] };
}
