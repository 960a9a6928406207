// The command that the suite runs as its client. It hands the scenario to the client leg, and lasts until that is done.
import { connect } from 'node:net';

const [port, url] = process.argv.slice(2);
const { MCP_CONFORMANCE_SCENARIO: scenario, MCP_CONFORMANCE_CONTEXT: context = '{}' } = process.env;

connect(Number(port), '127.0.0.1')
  .resume()
  .write(`${JSON.stringify({ scenario, url, context: JSON.parse(context) })}\n`);
