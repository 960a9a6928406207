import { appendFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';

const PLAIN = ['echo', 'forbidden', 'gated', 'guarded', 'confirmed'];
const FORM = { type: 'object', properties: { word: { type: 'string' } } };

export const textFor = (nonce, size = 0) => nonce.padEnd(size, ` é"\\${nonce}`);

/**
 * The MCP side of a server that writes each call to its ledger before it acts. Gives the function that takes a
 * message, and a `send` for all that it has to say about it.
 */
export function ledgerServer({ name, era, folder }) {
  const isModern = era === 'modern';
  const capabilities = { tools: {} };
  const questions = new Map();
  let asked = 0;

  const say = (text) => ({ content: [{ type: 'text', text }], _meta: { generation: process.env.GENERATION } });
  const tools = {
    ...Object.fromEntries(PLAIN.map((tool) => [tool, ({ nonce }) => say(nonce)])),
    large: ({ nonce, size }) => say(textFor(nonce, size)),
    async steps({ nonce, steps, pause }, { _meta }, send) {
      for (let progress = 1; progress <= steps; progress++) {
        const params = { progressToken: _meta?.progressToken, progress, message: nonce };
        send({ method: 'notifications/progress', params });
        await sleep(pause);
      }
      return say(nonce);
    },
    async ask({ nonce }, { inputResponses }, send) {
      const question = { method: 'elicitation/create', params: { message: nonce, requestedSchema: FORM } };
      if (isModern && !inputResponses)
        return { resultType: 'input_required', inputRequests: { question }, requestState: nonce };
      const { result, error } = isModern
        ? { result: inputResponses.question }
        : await new Promise((resolve) => {
            questions.set(++asked, resolve);
            send({ id: asked, ...question });
          });
      return error ? { ...say(`Unanswered: ${error.message}`), isError: true } : say(result.content.word);
    },
  };
  const methods = {
    ...(isModern
      ? { 'server/discover': () => ({ supportedVersions: ['2026-07-28'], capabilities }) }
      : {
          initialize: ({ protocolVersion }) => ({ protocolVersion, capabilities, serverInfo: { name, version: '1' } }),
          ping: () => ({}),
        }),
    'tools/list': () => ({
      tools: Object.keys(tools).map((tool) => ({ name: tool, inputSchema: { type: 'object' } })),
    }),
    'tools/call'(params, send) {
      const { nonce } = params.arguments;
      const entry = { server: name, tool: params.name, nonce, round: params.inputResponses ? 2 : 1, time: Date.now() };
      appendFileSync(`${folder}ledger.jsonl`, `${JSON.stringify(entry)}\n`);
      return tools[params.name](params.arguments, params, send);
    },
  };

  return async (message, write) => {
    const { id, method, params = {} } = message;
    const send = (members) => write(JSON.stringify({ jsonrpc: '2.0', ...members }));
    if (method === undefined) {
      questions.get(id)?.(message);
      questions.delete(id);
    } else if (id !== undefined && !methods[method]) {
      send({ id, error: { code: -32601, message: 'Method not found' } });
    } else if (id !== undefined) {
      const result = await methods[method](params, send);
      send({ id, result: isModern ? { resultType: 'complete', ...result } : result });
    }
  };
}
