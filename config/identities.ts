import * as z from 'zod';
import { TEAM_NAME } from './locations.ts';

export const teamName = z.string().regex(TEAM_NAME, 'may hold only letters, digits, ".", "-" and "_"');

/** An identity provider's subject can be almost any text, so only invisible characters are refused. */
export const userName = z
  .string()
  .regex(/^(?! )[^\p{C}\p{Zl}\p{Zp}]{1,255}(?<! )$/u, 'must be 1 to 255 visible characters');

export function isLoopback(host: string): boolean {
  return /^(?:localhost|127(?:\.\d{1,3}){3}|\[?::1\]?)$/i.test(host);
}

export function isSecure(text: string): boolean {
  const url = URL.parse(text);
  return url?.protocol === 'https:' || (url?.protocol === 'http:' && isLoopback(url.hostname));
}

function oneOrMore<Item extends z.ZodType<string, string>>(item: Item) {
  return z.union([item, z.array(item)], 'must be text or a list').transform((given): string[] => [given].flat());
}

const word = z.string().min(1);

export const secretReference = z
  .string()
  .regex(/^\$\{(?:env:|secret:)?[\w.-]+\}$/, 'must be "${secret:NAME}" or "${VARIABLE}", never the secret itself');

export const oidcSchema = z
  .strictObject({
    issuer: z
      .string()
      .refine(isSecure, 'must be an address that starts with https://')
      .describe('The identity provider, exactly as its tokens name it.'),
    audience: oneOrMore(word).optional().describe("What a token's `aud` must be. Default: the gateway's own URL."),
    scopes: z
      .array(z.string().regex(/^[!#-[\]-~]+$/, 'must be one scope, with no space or quote'))
      .default([])
      .describe('What editors are told to ask for.'),
    userClaim: word.default('sub').describe('The claim that names the user.'),
    teamsClaim: word.default('groups').describe('The claim, or a dotted path to it, that gives teams and operators.'),
    teams: z
      .record(word, oneOrMore(teamName))
      .optional()
      .describe("The teams of each of that claim's values. Default: each value is the name of a team."),
    defaultTeams: z
      .array(teamName)
      .optional()
      .describe('The teams of someone whom the claim gives none. Default: they are refused.'),
    operators: oneOrMore(word).default([]).describe('The values of that claim that make an operator.'),
    clientId: word.optional().describe('The client as which the console signs people in.'),
    clientSecret: secretReference.optional().describe("Where that client's secret is: ${secret:NAME} or ${VARIABLE}."),
  })
  .refine(({ clientId, clientSecret }) => !clientSecret || clientId, 'needs "clientId" beside "clientSecret"');

export type OidcSettings = z.output<typeof oidcSchema>;
