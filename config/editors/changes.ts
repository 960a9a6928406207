import { rm } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { writeAtomically } from '../../system/atomic-write.ts';
import { digest } from '../../system/digest.ts';
import { addItem, removeItem } from '../edit.ts';
import { editingConfig, rewrite } from '../entries.ts';
import type { Locations } from '../locations.ts';
import { readTextFile } from '../text-file.ts';
import type { Edit, Editor } from './editor.ts';
import { formatOf } from './formats.ts';
import { isGatewayEntry } from './own-entry.ts';
import { type Change, readRecord, type Step, writeRecord } from './record.ts';
import { isEmpty, valueAt } from './values.ts';

/** Makes edits to an editor's files in a way that can be undone, and undoes them. */

function applyEdit(text: string, edit: Edit): { text: string; change: Change } {
  if (edit.kind === 'create') return { text: edit.text, change: { kind: 'create', path: [], depth: 0 } };
  const { kind, file, path } = edit;
  const format = formatOf(file);
  const content = format.parse(text);
  const depth = path.filter((_key, at) => valueAt(content, path.slice(0, at + 1)) !== undefined).length;
  if (edit.kind === 'append') {
    return {
      text: addItem(text, file, path, edit.value, 'last'),
      change: { kind, path, depth, added: digest(edit.value) },
    };
  }
  const change = { kind, path, depth, removed: format.written(text, path) };
  if (edit.kind === 'remove') return { text: format.remove(text, path), change };
  return { text: format.set(text, path, edit.value), change: { ...change, added: digest(edit.value) } };
}

/** Each file as it would be. Throws if any edit cannot be made. */
export function rehearse(
  edits: Edit[],
): { file: string; before: Buffer | undefined; text: string; changes: Change[] }[] {
  return [...new Set(edits.map(({ file }) => file))].map((file) => {
    const before = readTextFile(file);
    let text = before?.text ?? '';
    const changes = edits
      .filter((edit) => edit.file === file)
      .map((edit) => {
        const applied = applyEdit(text, edit);
        text = applied.text;
        return applied.change;
      });
    return { file, before: before?.encode(before.text), text, changes };
  });
}

/** Resolves with the backups. They are in the gateway's home, since they may hold secrets. */
export function applyEdits(locations: Locations, editor: Editor, edits: Edit[]): Promise<string[]> {
  return editingConfig(locations, async () => {
    const record = readRecord(locations);
    const steps = (record.installed[editor.id] ??= []);
    const time = new Date().toISOString().replace(/\W/g, '');
    const backups: string[] = [];
    for (const [order, { file, before, text, changes }] of rehearse(edits).entries()) {
      const backup = join(locations.home, 'backups', `${editor.id}-${time}-${order + 1}-${basename(file)}`);
      if (before) await writeAtomically(backup, before);
      if (before) backups.push(backup);
      // Recorded first: undoing a write that never happened is harmless, and the reverse would lose entries.
      steps.push({ file, backup: before && backup, after: digest(text), changes });
      await writeRecord(locations, record);
      await rewrite(file, false, () => text).catch(async (error: unknown) => {
        steps.pop();
        await writeRecord(locations, record);
        throw error;
      });
    }
    return backups;
  });
}

/** Takes out the objects and lists that were made only to hold a change, if nothing else has moved in. */
function pruned(text: string, file: string, { path, depth }: Change): string {
  const format = formatOf(file);
  let rest = text;
  for (let length = path.length; length > depth; length--) {
    const parent = path.slice(0, length);
    if (isEmpty(valueAt(format.parse(rest), parent)) && !/\/[/*]|#/.test(format.written(rest, parent) ?? ''))
      rest = format.remove(rest, parent);
  }
  return rest;
}

/** Absent if something of the person's own is in the way. */
function undoChange(text: string, file: string, change: Change, locations: Locations): string | undefined {
  const { kind, path, added, removed } = change;
  if (kind === 'create') return undefined;
  const format = formatOf(file);
  const current = valueAt(format.parse(text), path);
  if (kind === 'append') {
    const index = Array.isArray(current) ? current.findLastIndex((item) => digest(item) === added) : -1;
    return pruned(removeItem(text, file, path, index), file, change);
  }
  if (removed !== undefined && format.written(text, path)?.trim() === removed.trim()) return text;
  const isOurs =
    kind === 'set' && current !== undefined && (digest(current) === added || isGatewayEntry(current, locations));
  if (current !== undefined && !isOurs) return undefined;
  return removed === undefined ? pruned(format.remove(text, path), file, change) : format.restore(text, path, removed);
}

export interface Undoing {
  /** What each file becomes. Absent if it is deleted. */
  texts: Map<string, string | undefined>;
  steps: Step[];
  /** The changes that stay, because the person has since written something of their own there. */
  kept: Set<Change>;
}

/** A file that is as it was left goes back to its backup, byte for byte. Any other loses only what was added. */
export function planUndo(locations: Locations, editor: Editor): Undoing {
  const steps = readRecord(locations).installed[editor.id] ?? [];
  const texts = new Map(steps.map(({ file }) => [file, readTextFile(file)?.text]));
  const kept = new Set<Change>();
  for (const { file, backup, after, changes } of steps.toReversed()) {
    let text = texts.get(file);
    const original = backup && readTextFile(backup)?.text;
    if (text !== undefined && digest(text) === after && (!backup || original !== undefined)) text = original;
    else {
      for (const change of changes.toReversed()) {
        if (text === undefined && change.removed === undefined) continue;
        const undone = undoChange(text ?? '', file, change, locations);
        if (undone === undefined) kept.add(change);
        text = undone ?? text;
      }
    }
    texts.set(file, text);
  }
  return { texts, steps, kept };
}

export function undoEdits(locations: Locations, editor: Editor): Promise<void> {
  return editingConfig(locations, async () => {
    for (const [file, text] of planUndo(locations, editor).texts) {
      if (text === undefined) await rm(file, { force: true });
      else if (text !== readTextFile(file)?.text) await rewrite(file, false, () => text);
    }
    const record = readRecord(locations);
    delete record.installed[editor.id];
    await writeRecord(locations, record);
  });
}
