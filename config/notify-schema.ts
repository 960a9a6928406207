import * as z from 'zod';

export const NOTIFY_EVENTS = ['approval.waiting', 'tool.changed', 'server.failing'] as const;

const NOT_AN_ADDRESS = 'must be an address that starts with https:// or http://, or "${secret:NAME}"';

export const notifySchema = z.array(
  z.strictObject({
    url: z
      .string()
      .refine((text) => text.includes('${') || /^https?:$/.test(URL.parse(text)?.protocol ?? ''), NOT_AN_ADDRESS)
      .describe('Where to post. It may be ${secret:NAME} or ${VARIABLE}.'),
    secret: z.string().min(1).optional().describe('Signs each request. It may be ${secret:NAME} or ${VARIABLE}.'),
    format: z.enum(['json', 'slack']).optional().describe("Default: json, or slack for Slack's own addresses."),
    events: z.array(z.enum(NOTIFY_EVENTS)).optional().describe('What to send. Default: everything.'),
  }),
);

export type Webhook = z.output<typeof notifySchema>[number];
