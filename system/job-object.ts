import { createRequire } from 'node:module';
import type Koffi from 'koffi';

const EXTENDED_LIMIT_INFORMATION = 9;
const LIMIT = { breakawayOk: 0x800, killOnJobClose: 0x2000 };
const LIMIT_FLAGS_OFFSET = 16;
const LIMITS_BYTES = process.arch === 'ia32' ? 112 : 144;
/** PROCESS_SET_QUOTA and PROCESS_TERMINATE, which are needed to put a process in a job. */
const ACCESS_TO_ASSIGN = 0x101;

type Name = 'createJob' | 'setLimits' | 'openProcess' | 'assign' | 'close' | 'lastError';
type Kernel32 = Record<Name, (...args: unknown[]) => unknown>;

let loaded: Kernel32 | undefined;

function loadKernel32(): Kernel32 {
  const library = (createRequire(import.meta.url)('koffi') as typeof Koffi).load('kernel32.dll');
  return {
    createJob: library.func('void * __stdcall CreateJobObjectW(void *, void *)'),
    setLimits: library.func('int __stdcall SetInformationJobObject(void *, int, void *, uint32_t)'),
    openProcess: library.func('void * __stdcall OpenProcess(uint32_t, int, uint32_t)'),
    assign: library.func('int __stdcall AssignProcessToJobObject(void *, void *)'),
    close: library.func('int __stdcall CloseHandle(void *)'),
    lastError: library.func('uint32_t __stdcall GetLastError()'),
  };
}

/**
 * A Windows job: a set of processes, which their children join too. Windows ends them all when the job's handle is
 * closed, and it closes that handle however this process ends. Node's own job covers only direct children.
 */
export class JobObject {
  readonly #kernel32 = (loaded ??= loadKernel32());
  #handle = this.#kernel32.createJob(null, null);

  constructor() {
    const limits = Buffer.alloc(LIMITS_BYTES);
    // A program that asks to leave the job may, as it may leave its process group on other systems.
    limits.writeUInt32LE(LIMIT.killOnJobClose | LIMIT.breakawayOk, LIMIT_FLAGS_OFFSET);
    if (this.#handle && this.#kernel32.setLimits(this.#handle, EXTENDED_LIMIT_INFORMATION, limits, limits.length))
      return;
    const code = Number(this.#kernel32.lastError());
    this.close();
    throw new Error(`Windows could not create a job object (error ${code}).`);
  }

  /** Returns whether the process is now in the job. It is not if it has already ended, for example. */
  add(pid: number): boolean {
    const target = this.#kernel32.openProcess(ACCESS_TO_ASSIGN, 0, pid);
    if (!target) return false;
    const isAdded = Boolean(this.#kernel32.assign(this.#handle, target));
    this.#kernel32.close(target);
    return isAdded;
  }

  /** Ends every process in the job. */
  close(): void {
    if (this.#handle) this.#kernel32.close(this.#handle);
    this.#handle = null;
  }
}
