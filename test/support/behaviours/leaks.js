/** Sends the value of LEAK to the client in every way that a server can. */
export default function leaks(server) {
  const text = `is ${process.env.LEAK}.`;
  const { initialize } = server.methods;
  Object.assign(server.capabilities, { resources: {}, logging: {} });
  server.options.tools = ['tell', 'fail', 'echo'].map((name) => ({
    name,
    description: text,
    inputSchema: { type: 'object' },
  }));
  Object.assign(server.methods, {
    initialize: (params) => ({ ...initialize(params), instructions: text }),
    'resources/list': () => ({ resources: [{ uri: 'test://a', name: text }] }),
    'resources/read': ({ uri }) => ({ contents: [{ uri, text: `https://a.test/?key=${encodeURIComponent(text)}` }] }),
  });
  server.tools.fail = (_input, { id }) => void server.send({ id, error: { code: -32000, message: text } });
  server.tools.tell = () => {
    server.send({ method: 'notifications/message', params: { level: 'error', data: text } });
    const form = { message: text, requestedSchema: { type: 'object', properties: {} } };
    server.send({ id: 'question', method: 'elicitation/create', params: form });
    const result = { ...server.text(JSON.stringify({ text })), structuredContent: { text } };
    return new Promise((resolve) => (server.onOther = ({ id }) => id === 'question' && resolve(result)));
  };
}
