// Prompts, resources, questions, and tools that fail in each way that a server can while quoting their arguments.
import resources from './resources.js';

export default function failing(server) {
  resources(server);
  server.capabilities.prompts = {};
  Object.assign(server.methods, {
    'prompts/list': () => ({ prompts: [{ name: 'greet' }] }),
    'prompts/get': () => ({ messages: [] }),
  });
  Object.assign(server.tools, {
    fail: ({ text }) => ({ ...server.text(`Bad: ${text}`), isError: true }),
    error: ({ code, text }, { id }) => void server.send({ id, error: { code, message: `Bad: ${text}` } }),
  });
}
