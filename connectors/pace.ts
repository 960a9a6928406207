/** More messages than this in one read, apart from answers, are a flood. */
const FLOOD = 100;

/** Keeps a server that floods us to half of the process's time, so that the other servers' calls go on. */
export class Pace {
  #heard = 0;
  #floodedAt = 0;

  heard(): void {
    if (++this.#heard === FLOOD) this.#floodedAt = performance.now();
  }

  /** Call it after each read. Gives the milliseconds to wait before the next. */
  rest(): number {
    const isFlood = this.#heard >= FLOOD;
    this.#heard = 0;
    return isFlood ? performance.now() - this.#floodedAt : 0;
  }
}
