const FEW = 16;

/** An ordered map for the members of an object. Most have a few, which are found sooner than their keys are hashed. */
export class Members<V> {
  readonly keys: string[] = [];
  readonly values: V[] = [];
  #places: Map<string, number> | undefined;

  /** -1 if it is absent. */
  placeOf(key: string): number {
    return this.#places ? (this.#places.get(key) ?? -1) : this.keys.indexOf(key);
  }

  get(key: string): V | undefined {
    const at = this.placeOf(key);
    return at < 0 ? undefined : this.values[at];
  }

  set(key: string, value: V): void {
    const at = this.placeOf(key);
    if (at >= 0) return void (this.values[at] = value);
    this.#places?.set(key, this.keys.length);
    this.keys.push(key);
    this.values.push(value);
    if (this.keys.length === FEW) this.#places = new Map(this.keys.map((known, place) => [known, place]));
  }
}
