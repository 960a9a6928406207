import { RESERVED_NAME } from '../../config/servers-schema.ts';
import { nearestNames } from './nearest.ts';
import type { Route } from './route.ts';

/** Finds the tool that a person means. They may type its name in any of the forms that they have seen it in. */

export type Listed = [name: string, route: Route];

const MAX_SUGGESTIONS = 3;
/** What editors put in front of a name, such as Claude Code's `mcp__gateway__` and Gemini CLI's `mcp_gateway_`. */
const EDITORS_PREFIX = new RegExp(`^(?:mcp|${RESERVED_NAME})_`);

/** Editors differ in their separators, as in `files/read`, `mcp:files:read` and `files - read (MCP)`. */
export function foldName(name: string): string {
  return name
    .toLowerCase()
    .replace(/\(mcp\)\s*$/, '')
    .split(/[^\p{L}\p{N}]+/u)
    .filter(Boolean)
    .join('_');
}

function qualified({ server, alias }: Route): string {
  return `${server}.${alias}`;
}

/** The folded name, and then the same with each prefix taken off in turn. */
function readingsOf(typed: string): string[] {
  const readings = [foldName(typed)];
  for (let name = readings[0] as string; EDITORS_PREFIX.test(name); readings.push(name))
    name = name.replace(EDITORS_PREFIX, '');
  return readings;
}

/**
 * The tools that fit the most exact reading of the name that fits any. More than one means that the name is ambiguous. A
 * tool may be in `tools` under several names.
 */
export function toolsMeant(typed: string, tools: Listed[]): Listed[] {
  const tests: ((tool: Listed) => boolean)[] = [
    ([name]) => name === typed,
    ([, route]) => qualified(route) === typed,
    ([, route]) => route.alias === typed,
    ([, route]) => `${route.server}.${route.name}` === typed,
    ([, route]) => route.name === typed,
    ...readingsOf(typed).map(
      (reading) =>
        ([name, route]: Listed) =>
          foldName(name) === reading || foldName(qualified(route)) === reading,
    ),
    ([, route]) => foldName(route.alias) === foldName(typed),
  ];
  for (const test of tests) {
    const found = tools.filter(test);
    if (found.length > 0) return found;
  }
  return [];
}

/** The tools with the most similar names, as `server.tool`. */
export function suggestionsFor(typed: string, tools: Listed[]): string[] {
  const byForm = new Map<string, string[]>();
  for (const [, route] of tools)
    for (const form of [foldName(qualified(route)), foldName(route.alias)])
      byForm.set(form, [...(byForm.get(form) ?? []), qualified(route)]);
  const nearest = nearestNames(readingsOf(typed).at(-1) as string, [...byForm.keys()]);
  return [...new Set(nearest.flatMap((form) => byForm.get(form) ?? []))].slice(0, MAX_SUGGESTIONS);
}
