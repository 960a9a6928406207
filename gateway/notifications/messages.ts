import { createHmac } from 'node:crypto';
import { approverTeam } from '../../policy/decision.ts';
import { printable } from '../../system/printable.ts';

/** Something that needs a person. It holds names only: never arguments, results or a server's output. */
export type Notification = { time: string; server: string; url: string | null } & (
  | { type: 'approval.waiting'; id: string; user: string; kind: string; tool: string | null; approver: string }
  | { type: 'tool.changed'; tools: string[]; withheld: boolean }
  | { type: 'server.failing'; code: string; failures: number }
);

const MAX_LISTED_TOOLS = 10;

function quoted(name: string): string {
  return JSON.stringify(name.length > 100 ? `${name.slice(0, 100)}…` : name);
}

function summaryOf(event: Notification): string {
  const server = `server "${event.server}"`;
  if (event.type === 'server.failing')
    return `The ${server} keeps failing (${event.code}). \`gateway status\` has the cause.`;
  if (event.type === 'tool.changed') {
    const more = event.tools.length > MAX_LISTED_TOOLS ? ` and ${event.tools.length - MAX_LISTED_TOOLS} more` : '';
    const state = event.withheld ? 'They are withheld until you run' : 'To see how, run';
    const tools = event.tools.slice(0, MAX_LISTED_TOOLS).map(quoted).join(', ');
    return `Tools of ${server} have changed: ${tools}${more}. ${state} \`gateway review ${event.server}\`.`;
  }
  const team = approverTeam(event.approver);
  const who = team ? `the team "${team}"` : event.approver === 'operator' ? 'an operator' : 'their own approval';
  const what = event.tool === null ? 'a resource' : quoted(event.tool);
  return `${quoted(event.user)} wants to use ${what} of ${server}, and waits for ${who}. Approval ${event.id}.`;
}

/** Slack reads mentions and links between angle brackets. */
function escapeForSlack(text: string): string {
  return text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');
}

/** Names go into a plain-text block, in which Slack formats and links nothing. `text` is for previews. */
function slackMessage(event: Notification, summary: string): object {
  const link = event.url && `<${escapeForSlack(event.url)}|Open the console>`;
  return {
    text: [escapeForSlack(summary), link].filter(Boolean).join(' '),
    mrkdwn: false,
    unfurl_links: false,
    blocks: [
      { type: 'section', text: { type: 'plain_text', text: escapeForSlack(summary).slice(0, 3000), emoji: false } },
      ...(link ? [{ type: 'section', text: { type: 'mrkdwn', text: link, verbatim: true } }] : []),
    ],
  };
}

export function bodyOf(event: Notification, format: 'json' | 'slack'): string {
  const summary = printable(summaryOf(event));
  return JSON.stringify(format === 'slack' ? slackMessage(event, summary) : { ...event, summary });
}

/** The headers of the Standard Webhooks specification. A secret that starts with `whsec_` is base64. */
export function webhookHeaders(id: string, body: string, secret: string | undefined): Record<string, string> {
  const timestamp = String(Math.floor(Date.now() / 1000));
  const headers = { 'content-type': 'application/json', 'webhook-id': id, 'webhook-timestamp': timestamp };
  if (secret === undefined) return headers;
  const key = secret.startsWith('whsec_') ? Buffer.from(secret.slice('whsec_'.length), 'base64') : secret;
  const signature = createHmac('sha256', key).update(`${id}.${timestamp}.${body}`).digest('base64');
  return { ...headers, 'webhook-signature': `v1,${signature}` };
}
