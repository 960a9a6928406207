import * as z from 'zod';
import { parseDuration } from '../config/units.ts';
import { compileGlob, isGlob } from './glob.ts';

function compiles(pattern: string): boolean {
  try {
    compileGlob(pattern);
    return true;
  } catch {
    return false;
  }
}

const glob = z.string().refine(compiles, 'is not a valid glob: check its [ ] ranges, and keep to 256 { } alternatives');

/** A name with a stray space would match nothing, and a reject rule would silently have no effect. */
const trimmed = z.refine<string>((text) => text === text.trim(), 'starts or ends with a space: remove it');

const name = glob.min(1).check(trimmed);
const names = z.union([name, z.array(name).min(1)], 'must be a name, a glob or a list of them');

const within = z.strictObject({
  within: z.string().min(1).check(trimmed).describe('A folder. The value is a path inside it.'),
});
const value = z.union([glob, z.number(), z.boolean(), z.null(), within]);
const condition = z.union(
  [...value.options, z.array(value).min(1)],
  'must be a literal, a glob, { "within": DIR } or a list of them',
);

const server = names.optional().describe('The name in servers.json. Absent means any.');
const args = z
  .record(z.string().min(1), condition)
  .optional()
  .describe('Conditions on arguments, by dotted path. All must hold.');

const hint = z.boolean().optional();
const annotations = z.strictObject({
  readOnlyHint: hint,
  destructiveHint: hint,
  idempotentHint: hint,
  openWorldHint: hint,
});

const callMatch = z
  .strictObject({
    server,
    tool: names.optional().describe("The tool's own name, without the gateway's prefix. Absent means any."),
    args,
    annotations: annotations.optional().describe('What the server says of the tool. Needs a named server.'),
  })
  .refine((match) => !match.annotations || ![match.server ?? '*'].flat().some(isGlob), {
    path: ['annotations'],
    message: 'needs a "server" named without a glob, since any server can claim any annotation',
  });

const readMatch = z.strictObject({ server, uri: names.optional().describe("The resource's URI. Absent means any.") });
const promptMatch = z.strictObject({
  server,
  prompt: names.optional().describe("The prompt's own name. Absent means any."),
  args,
});

export type Approver = 'caller' | 'operator' | `team:${string}`;

const APPROVER_HINT = 'must be "caller", "operator" or "team:NAME"';
const approver = z
  .string(APPROVER_HINT)
  .regex(/^(?:caller|operator|team:\w[\w.-]{0,127})$/, APPROVER_HINT) as unknown as z.ZodType<Approver>;

function rules<Match extends z.ZodType>(match: Match) {
  const rule = z
    .strictObject({
      match: match.optional(),
      action: z.enum(['approve', 'reject', 'ask']).optional(),
      handler: z.string().min(1).optional().describe('A JavaScript module that decides, relative to this file.'),
      reason: z.string().optional().describe('Shown to whoever is refused or asked.'),
      approver: approver.optional().describe('Who answers an "ask": the caller (default), an operator, or team:NAME.'),
      exceptEditors: z
        .array(z.string())
        .optional()
        .describe('The rule is skipped for `gateway stdio --editor` with one of these.'),
    })
    .refine(
      ({ action, handler }) => (action === undefined) !== (handler === undefined),
      'needs either "action" or "handler"',
    )
    .refine(({ action, approver }) => approver === undefined || (action ?? 'ask') === 'ask', {
      path: ['approver'],
      message: 'applies only to "action": "ask" or a handler',
    });
  return z.array(rule).default([]);
}

const RATE = /^([1-9]\d{0,8}) ?\/ ?(\d+(?:\.\d+)?)? ?(ms|s|m|h|d)$/;
const RATE_HINT = 'must be a number of calls and a period, such as "60/1m", "5/s" or "1000/8h"';

/** The period is in milliseconds. */
export function parseRate(text: string): { calls: number; period: number } | undefined {
  const [, calls, length = '1', unit = ''] = RATE.exec(text) ?? [];
  const period = parseDuration(length + unit);
  return period && Number.isSafeInteger(period) ? { calls: Number(calls), period } : undefined;
}

const limit = z.strictObject({
  match: z
    .strictObject({
      user: names.optional().describe("The caller's name. Absent means any."),
      server,
      tool: callMatch.shape.tool,
    })
    .optional(),
  rate: z
    .string(RATE_HINT)
    .regex(RATE, { error: RATE_HINT, abort: true })
    .refine(parseRate, RATE_HINT)
    .describe('The most calls in any period of this length, such as "60/1m".'),
  per: z
    .array(z.enum(['user', 'server', 'tool']), 'must be a list of "user", "server" and "tool"')
    .default(['user'])
    .describe('What is counted apart. With an empty list, all the matching calls share one count.'),
  reason: z.string().optional().describe('Shown to whoever is refused.'),
});

export const policySchema = z.strictObject({
  $schema: z.string().optional(),
  default: z.enum(['ask', 'reject']).optional().describe('For a tool call that no rule matches. Global file only.'),
  'mcp::call': rules(callMatch).describe('Rules for tool calls. The first that matches decides.'),
  'mcp::read': rules(readMatch).describe('Rules for reading resources, which is allowed by default.'),
  'mcp::prompt': rules(promptMatch).describe('Rules for getting prompts, which is allowed by default.'),
  limits: z.array(limit).default([]).describe('Rate limits on tool calls. Every one that matches applies.'),
});

export type Condition = z.output<typeof condition>;
export type Annotations = z.output<typeof annotations>;
export type WrittenLimit = z.output<typeof limit>;
export type Match = z.output<typeof callMatch> & z.output<typeof readMatch> & z.output<typeof promptMatch>;
export type WrittenRule = Omit<z.output<typeof policySchema>['mcp::call'][number], 'match'> & { match?: Match };
