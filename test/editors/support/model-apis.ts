// The three model APIs, as far as a scripted model needs them. Each one has:
// - `path`: the requests that ask for the model's next message
// - `tools(request)`: the tools on offer, each with the `name` that the model sees
// - `result(request, id)`: the text that the editor gave back for a call
// - `events(call, reply)`: the streamed reply, which makes the call, or ends the turn if there is none

export const LAST_WORDS = 'The script has ended.';

const textOf = (content) =>
  typeof content === 'string' ? content : content.map((part) => part.text ?? `[${part.type}]`).join('\n');

export const ANTHROPIC = {
  path: /^\/v1\/messages(\?|$)/,
  tools: ({ tools = [] }) => tools.map(({ name }) => ({ name })),
  result({ messages }, id) {
    const found = messages.flatMap(({ content }) => content).find((part) => part.tool_use_id === id);
    return found && textOf(found.content ?? '');
  },
  events(call, { tokens = 1 }) {
    const usage = { input_tokens: 1, output_tokens: tokens };
    const message = { id: `msg_${crypto.randomUUID()}`, type: 'message', role: 'assistant', model: 'mock', usage };
    const [block, delta] = call
      ? [
          { type: 'tool_use', id: call.id, name: call.tool.name, input: {} },
          { type: 'input_json_delta', partial_json: JSON.stringify(call.args) },
        ]
      : [
          { type: 'text', text: '' },
          { type: 'text_delta', text: LAST_WORDS },
        ];
    return [
      { type: 'message_start', message: { ...message, content: [] } },
      { type: 'content_block_start', index: 0, content_block: block },
      { type: 'content_block_delta', index: 0, delta },
      { type: 'content_block_stop', index: 0 },
      { type: 'message_delta', delta: { stop_reason: call ? 'tool_use' : 'end_turn' }, usage },
      { type: 'message_stop' },
    ];
  },
};

export const OPENAI = {
  path: /^\/v1\/responses$/,
  // Each MCP server is a namespace of functions.
  tools: ({ tools = [] }) =>
    tools.flatMap((tool) =>
      tool.type === 'namespace'
        ? tool.tools.map(({ name }) => ({ name: `${tool.name}__${name}`, address: { namespace: tool.name, name } }))
        : [{ name: tool.name ?? tool.type }],
    ),
  result({ input }, id) {
    const found = input.find((item) => item.type === 'function_call_output' && item.call_id === id);
    // Codex begins each result with the time that the call took.
    return found && textOf(found.output).replace(/^Wall time: .*\nOutput:\n*/, '');
  },
  events(call, { text = LAST_WORDS, tokens = 1 }) {
    const usage = { input_tokens: 1, output_tokens: tokens, total_tokens: tokens + 1 };
    const response = { id: `resp_${crypto.randomUUID()}`, usage };
    const item = call
      ? {
          type: 'function_call',
          call_id: call.id,
          arguments: JSON.stringify(call.args),
          ...(call.tool.address ?? call.tool),
        }
      : { type: 'message', role: 'assistant', content: [{ type: 'output_text', text }] };
    return [
      { type: 'response.created', response },
      { type: 'response.output_item.done', item },
      { type: 'response.completed', response },
    ];
  },
};

export const GOOGLE = {
  path: /:streamGenerateContent/,
  tools: ({ tools = [] }) => tools.flatMap((group) => group.functionDeclarations ?? []).map(({ name }) => ({ name })),
  result({ contents }, id) {
    const found = contents.flatMap(({ parts }) => parts).find((part) => part.functionResponse?.id?.endsWith(id));
    const response = found?.functionResponse.response;
    return response && (response.output ?? response.error ?? JSON.stringify(response));
  },
  events(call) {
    const part = call ? { functionCall: { id: call.id, name: call.tool.name, args: call.args } } : { text: LAST_WORDS };
    return [{ candidates: [{ content: { role: 'model', parts: [part] }, finishReason: 'STOP' }] }];
  },
};
