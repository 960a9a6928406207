import type { ChildProcess } from 'node:child_process';
import { type Block, describeBlock } from '../../system/sandbox/blocks.ts';
import type { Sandbox } from '../../system/sandbox/sandbox.ts';

const MAX_REMEMBERED = 50;
const MAX_NAMED = 3;
const MAX_STDERR_LENGTH = 8192;

/** Follows what the sandbox of one server process blocks, so that a failure can name its cause. */
export class BlockWatch {
  /** When each block last happened, by its description. The most recent is last. */
  readonly #times = new Map<string, number>();
  #sandbox: Sandbox | undefined;
  #stderr = '';
  #stderrAt = 0;

  constructor(
    private readonly server: string,
    private readonly isForMember: boolean,
    private readonly record: (block: Block) => void,
  ) {}

  follow(child: ChildProcess, sandbox: Sandbox): void {
    this.#sandbox = sandbox;
    child.stderr?.on('data', (chunk: Buffer) => {
      this.#stderr = (this.#stderr + chunk.subarray(-MAX_STDERR_LENGTH).toString()).slice(-MAX_STDERR_LENGTH);
      this.#stderrAt = Date.now();
    });
    // A server may complain of a block and carry on without what it wanted.
    child.once('exit', () => setImmediate(() => this.explain('', 0)));
  }

  add(block: Block): void {
    const description = describeBlock(block);
    this.#times.delete(description);
    this.#times.set(description, Date.now());
    if (this.#times.size > MAX_REMEMBERED) this.#times.delete(this.#times.keys().next().value as string);
    this.record(block);
  }

  /** Tells the model what was blocked since that time, given the text of a failure. Undefined if nothing was. */
  explain(failure: string, since: number): string | undefined {
    const texts = [failure, this.#stderrAt >= since ? this.#stderr : ''];
    this.#stderr = '';
    for (const block of texts.flatMap((text) => this.#sandbox?.blocksMentionedIn(text) ?? [])) this.add(block);
    const recent = [...this.#times].filter(([, time]) => time >= since).map(([description]) => description);
    if (recent.length === 0) return undefined;
    const who = this.isForMember ? "the gateway's operator" : 'the person';
    return (
      `The sandbox of server "${this.server}" blocked ${recent.slice(-MAX_NAMED).join(' and ')}. Trying again will not ` +
      `help. If that access is needed, ask ${who} to run \`gateway sandbox ${this.server}\`, which can grant it.`
    );
  }
}
