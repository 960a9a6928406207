import { parseDocument } from './document.ts';
import { addItem, oneLine, setKey, Verbatim } from './edit.ts';
import type { SandboxSetting } from './sandbox.ts';
import { ENTRY_KEYS, type WrittenEntry } from './servers-file.ts';

export const GRANT_LISTS = ['read', 'write', 'network'] as const;

/** Grants to add, as they are to be written. */
export type NewGrants = Partial<Record<(typeof GRANT_LISTS)[number], string[]>>;

/** Edits one entry's `sandbox` key in the text of a servers.json. Comments and all other keys stay. */
export class SandboxEditor {
  readonly #path: string[];

  constructor(
    public text: string,
    private readonly written: WrittenEntry,
  ) {
    const { value } = parseDocument(text, written.place.file);
    const holder = ENTRY_KEYS.find((key) => Object.hasOwn(value[key] ?? {}, written.name));
    this.#path = [holder ?? 'servers', written.name, 'sandbox'];
  }

  /** The entry's own key, as the text has it now. */
  get setting(): SandboxSetting | undefined {
    const root: unknown = parseDocument(this.text, this.written.place.file).value;
    const found = this.#path.reduce((parent, key) => (parent as Record<string, unknown> | undefined)?.[key], root);
    return found as SandboxSetting | undefined;
  }

  set(setting: SandboxSetting): void {
    this.text = setKey(this.text, this.written.place.file, this.#path, new Verbatim(oneLine(setting)));
  }

  /** An entry's key replaces the default, so an entry that has none first gets a copy of `inherited`. */
  add(grants: NewGrants, inherited: SandboxSetting | undefined): void {
    const start = this.setting ?? inherited;
    const current = typeof start === 'object' ? start : {};
    const added = GRANT_LISTS.flatMap((list) => {
      const present = current[list] || [];
      if (present === true) return [];
      return [...new Set(grants[list])].filter((item) => !present.includes(item)).map((item) => [list, item] as const);
    });
    if (added.length === 0) return;
    if (typeof this.setting === 'object' && current.network !== false) {
      for (const [list, item] of added)
        this.text = addItem(this.text, this.written.place.file, [...this.#path, list], item, 'last');
      return;
    }
    const setting = { ...current };
    for (const [list, item] of added) setting[list] = [...((setting[list] || []) as string[]), item];
    this.set(setting);
  }
}
