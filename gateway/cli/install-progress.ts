import { printable } from '../../system/printable.ts';
import { truncate } from '../../system/text-width.ts';
import { waitAtMost } from '../../system/waiting.ts';
import type { Admin } from '../admin/client.ts';
import { say } from './terminal.ts';

const POLL_INTERVAL_MS = 200;
const CLEAR_LINE = '\r\x1b[K';

/** Shows the gateway's installs on stderr until `work` ends. Each step gets a line, and a terminal also sees its count. */
export async function withInstallProgress<T>(admin: Admin, work: Promise<T>): Promise<T> {
  const ended = work.then(
    () => true,
    () => true,
  );
  const { stderr } = process;
  const steps = new Set<string>();
  const clear = (): unknown => stderr.isTTY && stderr.write(CLEAR_LINE);
  while (!(await waitAtMost(POLL_INTERVAL_MS, ended))) {
    // A member may not ask, and an older gateway cannot answer.
    const installs = await admin.run('installs', {}).catch(() => []);
    clear();
    const parts = installs.map(({ text }) => text.split(': '));
    for (const [step = ''] of parts) {
      if (!steps.has(step)) say(`${step}.`);
      steps.add(step);
    }
    const counts = parts.flatMap(([, count]) => count ?? []).join(', ');
    if (stderr.isTTY && counts) stderr.write(truncate(printable(`  ${counts}`), (stderr.columns || 80) - 1));
  }
  clear();
  return work;
}
