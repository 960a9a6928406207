import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { ROOT } from './sandbox.ts';

/** Entries for servers.json. */

export function officialScript(name) {
  return join(ROOT, 'node_modules/@modelcontextprotocol', `server-${name}`, 'dist/index.js');
}

export function official(name, ...args) {
  return { command: process.execPath, args: [officialScript(name), ...args] };
}

export function sdkScript(era) {
  return join(ROOT, 'test/support/sdk-servers', `${era}.js`);
}

export function sdkServer(era, ...args) {
  return { command: process.execPath, args: [sdkScript(era), ...args] };
}

export const FAKE = join(ROOT, 'test/support/fake-server.js');

/** A fake server's entry, and readers of its ledger. fake-server.js lists the options. */
export function fake(box, options = {}) {
  const ledger = join(box.root, `ledger-${randomUUID()}`);
  const events = (kind) =>
    box
      .read(ledger)
      .split('\n')
      .slice(0, -1)
      .map((line) => JSON.parse(line))
      .filter((event) => event.kind === kind);
  const received = (method) =>
    events('received')
      .map(({ line }) => JSON.parse(line))
      .filter((message) => message.method === method);
  return {
    entry: { command: process.execPath, args: [FAKE, JSON.stringify({ ledger, ...options })] },
    events,
    /** The id of each process that has started. */
    starts: () => events('start').map(({ pid }) => pid),
    received,
    calls: () => received('tools/call').map(({ params }) => params),
  };
}

/** A fake server with the faults and tools of faults/process.js. */
export function faulty(box, options = {}) {
  return fake(box, { extend: join(ROOT, 'test/support/faults/process.js'), ...options });
}

export const INTRUDER = join(ROOT, 'test/support/intruder-server.js');

/** The entry of a server that tries what a sandbox must stop. */
export function intruder(more = {}) {
  return { command: process.execPath, args: [INTRUDER], ...more };
}
