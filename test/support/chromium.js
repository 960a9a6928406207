import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { isLinuxCi } from './ci.js';

const executablePath = (process.env.PATH ?? '')
  .split(delimiter)
  .map((folder) => join(folder, 'chromium'))
  .find((file) => existsSync(file));

/** True in CI on Linux regardless, so that a missing Chromium fails there. */
export const hasChromium = Boolean(executablePath || isLinuxCi);

/** A browser that can reach nothing but 127.0.0.1. */
export async function launchChromium() {
  const { chromium } = await import('playwright-core');
  const args = ['--disable-gpu', '--disable-quic', '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'];
  return chromium.launch({ executablePath, args: [...args, '--no-proxy-server'] });
}
