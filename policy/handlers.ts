import { Worker } from 'node:worker_threads';
import * as z from 'zod';
import { childEnvironment } from '../system/environment.ts';
import { errorText } from '../system/error-text.ts';
import type { Log } from '../system/log.ts';
import { formatDuration } from '../system/waiting.ts';
import type { PolicyAction } from './file.ts';
import type { HandlerFile } from './handler-files.ts';

/** What a handler is given. */
export interface HandlerCall {
  kind: 'call' | 'read' | 'prompt';
  server: string;
  tool?: string;
  prompt?: string;
  uri?: string;
  args: unknown;
  annotations: unknown;
  user: string;
  teams: readonly string[];
  workspace: string | undefined;
}

export type HandlerAnswer = { action: PolicyAction; reason?: string | undefined } | undefined;

/** The promise never rejects. If the handler fails, the answer is a rejection of the call. */
export type RunHandler = (call: HandlerCall) => Promise<HandlerAnswer>;

const TIMEOUT_MS = 3000;
const IDLE_TIMEOUT_MS = 60_000;
const HEAP_MEGABYTES = 512;

const action = z.enum(['approve', 'reject', 'ask']);
const answerSchema = z.union([
  z.null().transform(() => undefined),
  action.transform((given) => ({ action: given })),
  z.object({ action, reason: z.string().optional() }),
]);

/** One running copy of a handler. */
class HandlerThread {
  isUsable = true;
  readonly #worker: Worker;
  readonly #waiting = new Map<number, (outcome: { answer?: unknown; fault?: string }) => void>();
  readonly #idle = setTimeout(() => this.retire(), IDLE_TIMEOUT_MS).unref();
  #nextId = 0;

  constructor(path: string, files: HandlerFile[], log: Log) {
    this.#worker = new Worker(new URL('./handler-worker.mjs', import.meta.url), {
      workerData: { path, files },
      env: childEnvironment(process.env, {}),
      resourceLimits: { maxOldGenerationSizeMb: HEAP_MEGABYTES },
      // Our stdout may be an editor's protocol stream.
      stdout: true,
      stderr: true,
    });
    for (const stream of [this.#worker.stdout, this.#worker.stderr]) {
      stream.on('data', (chunk: Buffer) => log.info({ handler: path }, chunk.toString().trimEnd()));
    }
    this.#worker.on(
      'message',
      (outcome: { id: number; answer?: unknown } | null) => outcome && this.#waiting.get(outcome.id)?.(outcome),
    );
    this.#worker.on('error', (error) => this.#fail(errorText(error)));
    this.#worker.on('exit', () => this.#fail('it exited'));
  }

  run(call: HandlerCall): Promise<{ answer?: unknown; fault?: string }> {
    const id = this.#nextId++;
    this.#idle.refresh();
    return new Promise((resolve) => {
      const timer = setTimeout(() => {
        this.isUsable = false;
        this.#waiting.get(id)?.({ fault: `it gave no answer within ${formatDuration(TIMEOUT_MS)}` });
      }, TIMEOUT_MS);
      this.#waiting.set(id, (outcome) => {
        clearTimeout(timer);
        this.#waiting.delete(id);
        if (!this.isUsable) this.retire();
        resolve(outcome);
      });
      this.#worker.postMessage({ id, call });
    });
  }

  /** Stops taking calls, and ends the thread once the pending calls are answered. */
  retire(): void {
    this.isUsable = false;
    if (this.#waiting.size === 0) void this.#worker.terminate();
  }

  #fail(fault: string): void {
    this.isUsable = false;
    for (const settle of this.#waiting.values()) settle({ fault });
  }
}

/** Runs handlers in threads of their own, so that one which loops or blocks cannot stall the gateway. */
export class Handlers {
  readonly #threads = new Map<string, HandlerThread>();

  constructor(private readonly log: Log) {}

  /** Returns a function that runs the handler with exactly this content. Its thread starts at the first call. */
  runner(path: string, files: HandlerFile[]): RunHandler {
    const key = JSON.stringify(files);
    return async (call) => {
      let thread = this.#threads.get(key);
      if (!thread?.isUsable) {
        thread = new HandlerThread(path, files, this.log);
        this.#threads.set(key, thread);
      }
      const { answer, fault } = await thread.run(call);
      const parsed = answerSchema.safeParse(answer);
      if (parsed.success) return parsed.data;
      const cause = fault ?? 'it returned something other than "approve", "reject", "ask" or nothing';
      this.log.warn({ handler: path }, `The policy handler failed: ${cause}.`);
      return { action: 'reject', reason: `The handler ${path} failed: ${cause}.` };
    };
  }

  close(): void {
    for (const thread of this.#threads.values()) thread.retire();
  }
}
