// `npm start`: serves the example config, with the gateway's state in examples/.state rather than the user's home.
import { fileURLToPath } from 'node:url';

const inExamples = (name) => fileURLToPath(new URL(name, import.meta.url));

process.env.GATEWAY_HOME ||= inExamples('.state');
process.argv.splice(2, 0, 'serve', '--config', inExamples('servers.json'));
await import('../dist/gateway.js');
