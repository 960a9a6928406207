import { PassThrough } from 'node:stream';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js';
import { ElicitRequestSchema } from '@modelcontextprotocol/sdk/types.js';
import { locate } from '../../config/locations.ts';
import { Gateway } from '../../gateway/app/gateway.ts';
import { StdioEndpoint } from '../../gateway/endpoints/stdio.ts';
import { serversTools } from './clients.ts';

/**
 * The whole gateway inside the test's own process, run from its source, so it needs no build. Configure the sandbox first.
 * `admin` has the parts behind the admin API, `save` writes a file and applies it, and `connect` gives an official client.
 */
export async function inProcessGateway(box) {
  const gateway = await Gateway.open({ locations: locate(undefined, box.home), logToStderr: false });
  box.onClose(() => gateway.close());
  const { admin, endpoints } = gateway.parts;

  /**
   * With `elicit`, the client can show forms. `options` are those of `gateway stdio`. The client gains `call`, `toolNames`
   * and `notices`, as in clients.ts, and `leave`, which ends its session.
   */
  async function connect({ elicit, name: clientName = 'in-process', options, only, ...caller } = {}) {
    const [toGateway, toClient] = [new PassThrough(), new PassThrough()];
    const access = {
      caller: { user: 'person', teams: [], env: box.env, workspace: box.workspace, ...caller },
      options,
      only,
    };
    const endpoint = new StdioEndpoint(endpoints, access, toGateway, toClient);
    const client = new Client(
      { name: clientName, version: '1.0.0' },
      { capabilities: elicit && { elicitation: { form: {} } } },
    );
    if (elicit) client.setRequestHandler(ElicitRequestSchema, ({ params }) => elicit(params));
    const notices = [];
    client.fallbackNotificationHandler = async (notice) => void notices.push(notice);
    const leave = () => client.close().finally(() => endpoint.close());
    box.onClose(leave);
    // The SDK's server transport is its only one that takes any pair of streams.
    await client.connect(new StdioServerTransport(toClient, toGateway));
    const call = (name, input = {}, options) => client.callTool({ name, arguments: input }, undefined, options);
    const toolNames = async () => serversTools((await client.listTools()).tools).map(({ name }) => name);
    return Object.assign(client, { call, toolNames, notices, leave });
  }

  return { admin, endpoints, connect, save: (path, content) => (box.write(path, content), admin.watcher.check()) };
}
