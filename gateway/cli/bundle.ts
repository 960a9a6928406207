import { readFileSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { fileURLToPath } from 'node:url';
import { Script } from 'node:vm';
import type * as Programs from './programs.ts';

const SOURCE = new URL('programs.cjs', import.meta.url);
const BYTECODE = new URL('programs.cache', import.meta.url);

type Wrapper = (require: NodeJS.Require, module: object, url: string) => void;

function readBytecode(): Buffer | undefined {
  try {
    return readFileSync(BYTECODE);
  } catch {
    return undefined;
  }
}

/**
 * Compiling is a third of a start, so the build keeps the bytecode, which Node takes for a script but not for a
 * module. A Node other than the build's declines it, and compiles as usual.
 */
export function loadBundle(): { programs: typeof Programs; keepBytecode(): void } {
  const filename = fileURLToPath(SOURCE);
  const script = new Script(readFileSync(filename).toString(), { filename, cachedData: readBytecode() });
  const module = { exports: {} as typeof Programs };
  (script.runInThisContext() as Wrapper)(createRequire(SOURCE), module, SOURCE.href);
  return { programs: module.exports, keepBytecode: () => writeFileSync(BYTECODE, script.createCachedData()) };
}
