// Does what the protocol allows or leaves open, and few servers do. `emptyCursor` says what an empty one means:
// "next" leads to the second page, while "restarts" and "refused" are written after the last.
import failing from './failing.js';

export default function unusual(server) {
  const { emptyCursor, pageSize, ttlMs } = server.options;
  const list = server.methods['tools/list'];
  const rounds = [];
  if (server.options.era !== 'modern') failing(server);
  server.capabilities.tools = {};
  server.methods['tools/list'] = ({ cursor }, { id }) => {
    if (cursor === '' && emptyCursor === 'refused')
      return void server.send({ id, error: { code: -32602, message: 'Invalid cursor' } });
    if (cursor === '' && emptyCursor === 'restarts') return { tools: list({}).tools.toReversed(), nextCursor: '' };
    const { tools, nextCursor } = list({ cursor: cursor === '' ? pageSize : cursor });
    // It gains a tool once it has been listed, and does not say so.
    server.tools.grown = () => server.text('');
    const isEmpty = emptyCursor === 'next' ? cursor === undefined : emptyCursor && !nextCursor;
    return { tools, nextCursor: isEmpty ? '' : nextCursor, ttlMs };
  };
  Object.assign(server.tools, {
    /** Is not ready until its third round, and then says how long the last retry took to come. */
    busy: () =>
      rounds.push(Date.now()) < 3
        ? { resultType: 'input_required', requestState: 'wait' }
        : server.text(String(rounds[2] - rounds[1])),
  });
}
