import { mkdtempSync, readdirSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { accountTempFolder } from '../account.ts';
import { errorCode } from '../error-text.ts';

const NAME = /^tmp-(\d+)-/;

function isRunning(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return errorCode(error) !== 'ESRCH';
  }
}

export function removeTempFolder(folder: string): Promise<void> {
  return rm(folder, { recursive: true, force: true }).catch(() => {});
}

/** Makes a sandbox's temp folder, and removes those that killed processes left behind. */
export function makeTempFolder(): string {
  const parent = accountTempFolder();
  for (const name of readdirSync(parent)) {
    const [, owner] = NAME.exec(name) ?? [];
    if (owner && !isRunning(Number(owner))) void removeTempFolder(join(parent, name));
  }
  return mkdtempSync(join(parent, `tmp-${process.pid}-`));
}
