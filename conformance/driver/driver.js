// Plays a person who uses a scenario's server through a real gateway, and signs in when a call says to.
//
// Its own client is of the legacy era and has no credentials, in both revisions. It therefore cannot do the gateway's
// work: every modern header, retry, dropped tool and OAuth request that the suite sees is the gateway's.
import { join } from 'node:path';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { ElicitRequestSchema } from '@modelcontextprotocol/sdk/types.js';
import { startGateway } from '../endpoint.js';
import { callsFor, entryFor, SECRET_VARIABLE } from './scenarios.js';

const BROWSER = `"${process.execPath}" "${join(import.meta.dirname, 'browser.js')}"`;
/** The gateway never starts a sign-in by itself, so the number of attempts is the person's. */
const SIGN_INS = 2;

async function connect(endpoint) {
  // Showing a form's defaults is up to whoever shows the form. The gateway must carry them there, and the answer back.
  const capabilities = { elicitation: { form: { applyDefaults: true } } };
  const client = new Client({ name: 'conformance-driver', version: '1.0.0' }, { capabilities });
  client.setRequestHandler(ElicitRequestSchema, () => ({ action: 'accept', content: {} }));
  await client.connect(new StreamableHTTPClientTransport(new URL(endpoint)));
  return client;
}

async function callTool(client, call) {
  const result = await client.callTool(call);
  if (result.isError) throw Object.assign(new Error(JSON.stringify(result.content)), { data: result._meta });
}

async function useServer(client, { scenario, context }) {
  const offers = client.getServerCapabilities();
  const { tools } = offers.tools ? await client.listTools() : { tools: [] };
  for (const call of callsFor(scenario, tools, context)) await callTool(client, call);
  const { resources } = offers.resources ? await client.listResources() : { resources: [] };
  for (const { uri } of resources) await client.readResource({ uri });
  const { prompts } = offers.prompts ? await client.listPrompts() : { prompts: [] };
  for (const { name } of prompts) await client.getPrompt({ name });
}

async function visit(endpoint, job) {
  const client = await connect(endpoint);
  try {
    await useServer(client, job);
  } finally {
    await client.transport.terminateSession();
    await client.close();
  }
}

async function visitSigningIn(gateway, job) {
  for (let signIns = 0; ; signIns++) {
    try {
      await visit(gateway.url, job);
      return { outcome: 'served', message: 'Every call succeeded.' };
    } catch (error) {
      if (error.data?.['gateway/error']?.code !== 'AUTH_REQUIRED') throw error;
      if (signIns === SIGN_INS) return { outcome: 'refused', message: error.message };
    }
    const { signedIn, said } = await gateway.authorize(BROWSER);
    if (!signedIn) return { outcome: 'refused', message: said };
  }
}

/** Resolves with whether the person was `served`, or `refused` for want of a sign-in. Any other fault is thrown. */
export async function drive(job, directory) {
  const entry = await entryFor(job);
  const gateway = await startGateway(entry, directory, { [SECRET_VARIABLE]: job.context.client_secret });
  try {
    return await visitSigningIn(gateway, job);
  } finally {
    await gateway.stop();
  }
}
