import type { FilePosition } from './problems.ts';
import { type ServerEntry, TOOL_LISTS } from './servers-schema.ts';
import { inOrderOfPrecedence } from './tool-overrides.ts';

/** One of an entry's lists of tools, such as `disabledTools`. */
export interface ToolList {
  key: string;
  place: FilePosition;
  /** True if the list names the only tools that are on, and false if it names the tools that are off. */
  isAllowList: boolean;
  names: string[];
}

/** All that an entry says about which of its tools are on. */
export interface ToolSwitches {
  lists: ToolList[];
  /** Each `disabled` under the entry's `tools`. The last one that matches a tool decides. */
  flags: { pattern: string; isDisabled: boolean; place: FilePosition }[];
}

export const NO_SWITCHES: ToolSwitches = { lists: [], flags: [] };

export function toolSwitchesOf(entry: ServerEntry, locate: (...path: string[]) => FilePosition): ToolSwitches {
  const lists = [...TOOL_LISTS.off, ...TOOL_LISTS.only].flatMap((key) => {
    const isAllowList = TOOL_LISTS.only.some((one) => one === key);
    // Gemini CLI lets a name be followed by a note in parentheses.
    const names = entry[key]?.map((name) => name.replace(/\(.*/s, '').trim());
    return names ? [{ key, place: locate(key), isAllowList, names }] : [];
  });
  const flags = inOrderOfPrecedence(entry.tools).flatMap(([pattern, { disabled }]) =>
    disabled === undefined ? [] : [{ pattern, isDisabled: disabled, place: locate('tools', pattern) }],
  );
  return { lists, flags };
}
