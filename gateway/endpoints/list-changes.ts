import { LIST_NAMES, type ListName, LISTS } from '../catalog/catalog.ts';
import type { EndpointView } from '../catalog/endpoint-view.ts';
import type { ListReader, RoutingTable } from '../catalog/routing-table.ts';

export type Topic = (typeof LISTS)[ListName]['capability'];

/** Notifies one client when a list differs from the one that it last got, once per change. */
export class ListChanges {
  readonly #seen = new Map<ListName, RoutingTable>();
  readonly #unsubscribe: () => void;

  constructor(
    private readonly view: EndpointView,
    private readonly reader: ListReader,
    topics: readonly Topic[],
    private readonly announce: (method: string) => void,
  ) {
    for (const list of LIST_NAMES) if (topics.includes(LISTS[list].capability)) this.#seen.set(list, view.routing);
    this.#unsubscribe = view.onChange(() => void this.#compare());
  }

  readonly stop = (): void => {
    this.#unsubscribe();
    this.#seen.clear();
  };

  /** Records that the client has just been given the current list for this method. */
  served(method: string): void {
    for (const list of this.#seen.keys()) if (LISTS[list].method === method) this.#seen.set(list, this.view.routing);
  }

  async #compare(): Promise<void> {
    const routing = await this.view.prepared(async (table) => {
      for (const [list, seen] of this.#seen)
        if (seen !== table) for (const one of [seen, table]) await one.prepareList(list, this.reader);
    });
    const changed = new Set<Topic>();
    for (const [list, seen] of this.#seen) {
      if (!routing.hasSame(list, this.reader, seen)) changed.add(LISTS[list].capability);
      this.#seen.set(list, routing);
    }
    for (const topic of changed) this.announce(`notifications/${topic}/list_changed`);
  }
}
