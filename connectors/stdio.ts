import type { ChildProcess } from 'node:child_process';
import { limitExceeded } from '../protocol/errors.ts';
import { LineWriter } from '../protocol/lines.ts';
import { waitAtMost } from '../system/waiting.ts';
import { type Outgoing, type Transport, type TransportEvents, unavailable } from './connector.ts';
import { FloodThrottle } from './flood-throttle.ts';
import type { ServerProcess } from './launcher.ts';
import type { ServerOutput } from './server-output.ts';
import { StdoutReader } from './stdout-reader.ts';

export interface StdioTransportOptions {
  name: string;
  process: ServerProcess;
  output: ServerOutput;
  messageSize: () => number;
}

/** A grandchild can hold the pipes open after the server has exited, so the wait for them to close is limited. */
const DRAIN_TIMEOUT_MS = 200;

/** A block that is older than this is unlikely to be why a running server exited. */
const RECENT_MS = 5000;

export function withStderr(text: string, tail: string): string {
  return tail ? `${text} Its stderr ended with:\n${tail}` : text;
}

/** The transport to a local server: one child process, with one message per line. */
export class StdioTransport implements Transport {
  readonly kind = 'stdio';
  readonly #child: ChildProcess;
  readonly #writer: LineWriter | undefined;
  readonly #throttle = new FloodThrottle();
  #hasAnswered = false;
  #closing: Promise<void> | undefined;

  constructor(
    private readonly options: StdioTransportOptions,
    private readonly events: TransportEvents,
  ) {
    const { name, process: server, output, messageSize } = options;
    const { child } = server;
    this.#child = child;
    const reader = new StdoutReader(messageSize, {
      message: (message) => {
        if (message.kind === 'response') this.#hasAnswered = true;
        else this.#throttle.countMessage();
        events.message(message);
      },
      noise: (text) => {
        this.#throttle.countMessage();
        output.stdout(text);
      },
    });
    this.#writer = child.stdin ? new LineWriter(child.stdin) : undefined;
    child.stdin?.on('error', () => {});
    child.stdout?.on('data', (chunk: Buffer) => {
      reader.push(chunk);
      const pauseMs = this.#throttle.pauseMs();
      if (pauseMs > 0 && child.stdout?.pause()) setTimeout(() => child.stdout?.resume(), pauseMs);
    });
    child.stderr?.on('data', (chunk: Buffer) => output.stderr(chunk));
    child.on('error', (error) => events.closed(server.explain(error)));

    const exited = new Promise((resolve) => child.once('exit', resolve));
    const drained = new Promise((resolve) => child.once('close', resolve));
    const stdoutEnded = new Promise((resolve) => child.stdout?.once('end', resolve));
    void Promise.race([exited, stdoutEnded]).then(async () => {
      await waitAtMost(DRAIN_TIMEOUT_MS, drained);
      reader.end();
      const cause = child.exitCode && !this.#hasAnswered ? server.diagnose?.() : undefined;
      const blocks = this.explainBlocks('', this.#hasAnswered ? Date.now() - RECENT_MS : 0);
      const ending = [cause ? `cannot start: ${cause}` : describeExit(child), ...(blocks ? [blocks] : [])];
      events.closed(unavailable(name, withStderr(ending.join(' '), output.tail())));
    });
  }

  get pid(): number | undefined {
    return this.#child.pid;
  }

  explainBlocks(failure: string, since: number): string | undefined {
    return this.options.process.explainBlocks?.(failure, since);
  }

  send({ id, text }: Outgoing): undefined {
    if ((this.#child.stdin?.writableLength ?? 0) <= this.options.messageSize()) this.#writer?.write(text);
    else if (id !== undefined) {
      this.events.failed(id, limitExceeded('messageSize', `Server "${this.options.name}" is not reading its input.`));
    }
  }

  close(): Promise<void> {
    this.#writer?.flush();
    return (this.#closing ??= this.options.process.stop().finally(() => {
      this.#child.stdout?.destroy();
      this.#child.stderr?.destroy();
    }));
  }
}

function describeExit({ exitCode, signalCode }: ChildProcess): string {
  if (exitCode !== null) return `exited with code ${exitCode}.`;
  return signalCode ? `was ended by ${signalCode}.` : 'closed its stdout.';
}
