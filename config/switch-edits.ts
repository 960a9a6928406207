import { parseDocument } from './document.ts';
import { addItem, oneLine, removeItem, removeKey, setKey, Verbatim, writtenAt } from './edit.ts';
import { ENTRY_KEYS, parseServersFile, type Source, type WrittenEntry } from './servers-file.ts';

/** Switches a server or its tools on and off in the text of a servers.json. Comments and all other keys stay. */
export class EntryEditor {
  readonly #path: string[];

  constructor(
    public text: string,
    private readonly file: string,
    private readonly source: Source,
    private readonly name: string,
  ) {
    const { value } = parseDocument(text, file);
    this.#path = [ENTRY_KEYS.find((key) => Object.hasOwn(value[key] ?? {}, name)) ?? 'servers', name];
  }

  /** The entry as the text has it now. */
  get written(): WrittenEntry {
    return parseServersFile(this.text, this.file, this.source).entries.get(this.name) as WrittenEntry;
  }

  switchServer(isEnabled: boolean): void {
    const { disabled, enabled } = this.written.written as { disabled?: unknown; enabled?: unknown };
    if (isEnabled !== (disabled === true || enabled === false)) return;
    // An entry that already uses `enabled` keeps that spelling.
    if (enabled !== undefined) this.#set(['enabled'], isEnabled);
    if (isEnabled) this.#remove(['disabled']);
    else if (enabled === undefined) this.#set(['disabled'], true);
  }

  setDisabled(pattern: string, isDisabled: boolean): void {
    if (this.#writtenAt(['tools', pattern]) === undefined)
      this.#set(['tools', pattern], new Verbatim(oneLine({ disabled: isDisabled })));
    else this.#set(['tools', pattern, 'disabled'], isDisabled);
  }

  /** Takes back whatever switches tools off under exactly this name or glob. */
  clearDisabled(pattern: string): void {
    const { flags, lists } = this.written.toolSwitches;
    if (flags.some((flag) => flag.pattern === pattern && flag.isDisabled)) {
      this.#remove(['tools', pattern, 'disabled']);
      this.#removeIfEmpty(['tools', pattern]);
      this.#removeIfEmpty(['tools']);
    }
    for (const { key, names } of lists.filter(({ isAllowList }) => !isAllowList)) {
      for (const [at, name] of [...names.entries()].toReversed())
        if (name === pattern) this.text = removeItem(this.text, this.file, [...this.#path, key], at);
    }
  }

  addToList(key: string, tool: string): void {
    this.text = addItem(this.text, this.file, [...this.#path, key], tool, 'last');
  }

  #writtenAt(path: string[]): string | undefined {
    return writtenAt(this.text, this.file, [...this.#path, ...path]);
  }

  #set(path: string[], value: unknown): void {
    this.text = setKey(this.text, this.file, [...this.#path, ...path], value);
  }

  #remove(path: string[]): void {
    this.text = removeKey(this.text, this.file, [...this.#path, ...path]);
  }

  /** An object that still holds a comment stays. */
  #removeIfEmpty(path: string[]): void {
    if (/^\{\s*\}$/.test(this.#writtenAt(path) ?? '')) this.#remove(path);
  }
}
