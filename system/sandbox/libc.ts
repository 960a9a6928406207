import { createRequire } from 'node:module';
import { getSystemErrorName } from 'node:util';
import type Koffi from 'koffi';

type Argument = number | Buffer;

/** The few C functions that a sandbox needs and Node does not offer. Each throws if the call fails. */
export class Libc {
  readonly #koffi: typeof Koffi;
  readonly #library: ReturnType<typeof Koffi.load>;

  constructor(koffiPath: string) {
    this.#koffi = createRequire(koffiPath)(koffiPath) as typeof Koffi;
    this.#library = this.#koffi.load(null);
  }

  /** Calls a function whose first argument is a number and whose others are variadic, such as `prctl`. */
  call(name: 'syscall' | 'prctl' | 'fcntl', first: number, ...rest: Argument[]): number {
    const typed = rest.flatMap((argument) => [typeof argument === 'number' ? 'long' : 'void *', argument]);
    const signature = name === 'syscall' ? 'long syscall(long, ...)' : `int ${name}(int, ...)`;
    return this.#checked(`${name} ${first}`, this.#function(signature)(first, ...typed));
  }

  addressOf(buffer: Buffer): bigint {
    return this.#koffi.address(buffer);
  }

  dropCapabilities(): void {
    const [header, noCapabilities] = [Buffer.alloc(8), Buffer.alloc(24)];
    const version3 = 0x20080522;
    header.writeUInt32LE(version3);
    this.#checked('capset', this.#function('int capset(void *, void *)')(header, noCapabilities));
  }

  resetSignal(signal: number): void {
    this.#function('void *signal(int, void *)')(signal, null);
  }

  /** Replaces this process with the program, so it returns only by throwing. */
  execute(file: string, argv: string[]): void {
    this.#checked(`running ${file}`, this.#function('int execvp(const char *, const char **)')(file, [...argv, null]));
  }

  readonly #functions = new Map<string, (...args: unknown[]) => unknown>();

  #function(signature: string): (...args: unknown[]) => unknown {
    const found = this.#functions.get(signature) ?? this.#library.func(signature);
    this.#functions.set(signature, found);
    return found;
  }

  #checked(what: string, result: unknown): number {
    if (Number(result) < 0) throw new Error(`${what} failed with ${getSystemErrorName(-this.#koffi.errno())}`);
    return Number(result);
  }
}
