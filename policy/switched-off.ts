import type { FilePosition } from '../config/problems.ts';
import type { ToolList, ToolSwitches } from '../config/tool-switches.ts';
import type { Decision } from './decision.ts';
import { compileGlob, escapeGlob, type Matcher } from './glob.ts';

const matchers = new WeakMap<ToolList, Matcher>();

/** Editors' lists hold plain names, so only `*` is special in them. */
function matcherOf(list: ToolList): Matcher {
  let matches = matchers.get(list);
  if (matches) return matches;
  const names = new Set(list.names);
  const globs = list.names
    .filter((name) => name.includes('*'))
    .map((name) => compileGlob(name.split('*').map(escapeGlob).join('*')));
  matches = (tool) => names.has(tool) || globs.some((glob) => glob(tool));
  matchers.set(list, matches);
  return matches;
}

function rejection({ file, line }: FilePosition, reason: string): Decision {
  return { action: 'reject', basis: 'rule', file, line, reason };
}

/** The rejection of a tool that its entry in servers.json switches off. No rule overrides it. */
export function switchedOff({ lists, flags }: ToolSwitches, tool: string): Decision | undefined {
  const flag = flags.findLast(({ pattern }) => compileGlob(pattern)(tool));
  if (flag?.isDisabled) return rejection(flag.place, 'It is switched off in its entry.');
  // `"disabled": false` under the tool's own name is an exception to a wildcard in a list of tools that are off.
  const isException = flag?.pattern === tool;
  const list = lists.find((one) =>
    one.isAllowList ? !matcherOf(one)(tool) : isException ? one.names.includes(tool) : matcherOf(one)(tool),
  );
  if (!list) return undefined;
  const { key, place, isAllowList } = list;
  return rejection(place, `It is switched off, since "${key}" ${isAllowList ? 'does not name' : 'names'} it.`);
}
