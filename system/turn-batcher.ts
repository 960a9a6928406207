/** The reader can work on one batch while the next is being made. */
const MAX_BATCH_SIZE = 16;

/**
 * Decides when queued output is written. A write that wakes the reading process costs more than the rest of a small
 * call, so under load the output of one turn of the event loop is written together. Otherwise it is written at once.
 */
export class TurnBatcher {
  #addedThisTurn = 0;
  #isBusy = false;

  constructor(private readonly flush: () => void) {}

  /** Call this after queuing each message. */
  added(): void {
    const isFirst = this.#addedThisTurn++ === 0;
    if ((isFirst && !this.#isBusy) || this.#addedThisTurn % MAX_BATCH_SIZE === 0) this.flush();
    if (isFirst) setImmediate(this.#endTurn);
  }

  readonly #endTurn = (): void => {
    this.#isBusy = this.#addedThisTurn > 1;
    this.#addedThisTurn = 0;
    this.flush();
  };
}
