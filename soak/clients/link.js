import { createInterface } from 'node:readline';
import { Client, encode, GREETING } from './client.js';

/** A second answer is still known for what it is this many requests later. After that it is a stray. */
const REMEMBERED = 5000;

/** An editor of either era on `gateway stdio`. */
export class LinkClient extends Client {
  isLink = true;
  #exchanges;
  #greeting;

  constructor(options) {
    super(options);
    this.launch = options.launch;
    this.#start();
  }

  async ready() {
    await this.#greeting;
  }

  send(message, exchange) {
    this.#exchanges.set(exchange.id, exchange).delete(exchange.id - REMEMBERED);
    this.tell(message);
  }

  answered(exchange) {
    exchange.end('answer');
  }

  tell(message) {
    this.child.stdin.write(`${encode(message)}\n`);
  }

  cancel(exchange) {
    this.tell({ method: 'notifications/cancelled', params: { requestId: exchange.id } });
    exchange.end('cancelled');
  }

  /** Kills the link as an editor does, and launches another. */
  drop() {
    this.child.kill('SIGKILL');
    this.#start();
  }

  close() {
    this.child.stdin.end();
  }

  #start() {
    const exchanges = (this.#exchanges = new Map());
    const child = (this.child = this.launch());
    createInterface({ input: child.stdout })
      .on('line', (line) => child === this.child && this.hear(line, (id) => exchanges.get(id)))
      .on('close', () => exchanges.forEach(({ end }) => end('closed')));
    this.#greeting = this.era === 'legacy' ? this.request(GREETING) : undefined;
  }
}
