import { distance } from 'fastest-levenshtein';

const MAX_COMPARED_LENGTH = 128;

/** The names that a person may have meant, best first: those a few edits away, and those that contain what was typed. */
export function nearestNames(typed: string, names: readonly string[]): string[] {
  const folded = (name: string): string => name.slice(0, MAX_COMPARED_LENGTH).toLowerCase();
  const wanted = folded(typed);
  const maxEdits = Math.max(2, Math.floor(wanted.length / 4));
  return [...new Set(names)]
    .map((name) => ({ name, edits: distance(wanted, folded(name)) }))
    .filter(({ name, edits }) => edits <= maxEdits || (wanted.length >= 3 && folded(name).includes(wanted)))
    .toSorted((a, b) => a.edits - b.edits)
    .map(({ name }) => name);
}

/** A sentence to add to an error, with a space before it. It is empty if no name is near. */
export function didYouMean(typed: string, names: readonly string[]): string {
  const [nearest] = nearestNames(typed, names);
  return nearest === undefined ? '' : ` The nearest is ${JSON.stringify(nearest.slice(0, 200))}.`;
}
