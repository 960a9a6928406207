import { hash } from 'node:crypto';

/** One stream of choices. Each actor has its own, so what it chooses does not depend on how the others are timed. */
export function randomOf(seed, actor) {
  let drawn = 0;
  const fraction = () => hash('sha1', `${seed} ${actor} ${drawn++}`, 'buffer').readUInt32BE() / 2 ** 32;
  const between = (least, most) => least + Math.floor(fraction() * (most - least + 1));
  const shuffled = (items) =>
    items
      .map((item) => ({ item, place: fraction() }))
      .toSorted((a, b) => a.place - b.place)
      .map(({ item }) => item);
  return {
    between,
    shuffled,
    pick: (items) => items[between(0, items.length - 1)],
    chance: (odds) => fraction() < odds,
    /** Deals the items for ever, each once before any comes again. */
    *deck(items) {
      for (;;) yield* shuffled(items);
    },
  };
}
