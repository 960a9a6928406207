import { readFileSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import type * as Programs from './programs.ts';

const SOURCE = join(import.meta.dirname, 'programs.cjs');
/** V8's bytecode, followed by the SHA-256 of the source that it was compiled from. */
const BYTECODE = join(import.meta.dirname, 'programs.cache');

export const requireBeside: NodeJS.Require = createRequire(SOURCE);

type Wrapper = (require: NodeJS.Require, module: object, url: string, folder: string) => void;

/** This is a separate function so that the bytes can be collected before start-up, and do not add to idle memory. */
function readSource(): { text: string; sourceHash: Buffer } {
  const hash = process.getBuiltinModule('node:crypto').createHash('sha256');
  const bytes = readFileSync(SOURCE);
  return { sourceHash: hash.update(bytes).digest(), text: bytes.toString() };
}

/** V8 compares only the source's length, so without the hash it would run stale code after an edit of equal length. */
function readBytecode(sourceHash: Buffer): Buffer | undefined {
  try {
    const file = readFileSync(BYTECODE);
    return file.subarray(-sourceHash.length).equals(sourceHash) ? file.subarray(0, -sourceHash.length) : undefined;
  } catch {
    return undefined;
  }
}

/**
 * Compiling is a third of a start, so the build saves the bytecode. Node accepts saved bytecode for a script but not
 * for a module. Another version of Node rejects it, and compiles as usual.
 */
export function loadBundle(): { programs: typeof Programs; usedBytecode: boolean; saveBytecode(): void } {
  const url = process.getBuiltinModule('node:url').pathToFileURL(SOURCE).href;
  const { text, sourceHash } = readSource();
  const { Script } = process.getBuiltinModule('node:vm');
  const script = new Script(text, { filename: SOURCE, cachedData: readBytecode(sourceHash) });
  const module = { exports: {} as typeof Programs };
  (script.runInThisContext() as Wrapper)(requireBeside, module, url, import.meta.dirname);
  return {
    programs: module.exports,
    usedBytecode: script.cachedDataRejected === false,
    saveBytecode: () => writeFileSync(BYTECODE, Buffer.concat([script.createCachedData(), sourceHash])),
  };
}
