import { listProcesses, type ProcessInfo } from './process-table.ts';

/** Programs that only start another program. Their children are the server itself, and not its helpers. */
const LAUNCHER =
  /^(?:"[^"]*[\\/]|\S*[\\/]|")?(?:(?:ba|da|z)?sh|bwrap|cmd|env|npm|npx|pnpm|yarn|bunx|uvx?|pipx|poetry)(?:\.exe|\.cmd)?(?:["\s]|$)|[\\/]np[mx](?:-cli\.js)?(?:["\s]|$)/i;

/** Windows gives each console program one of these. */
const CONSOLE_HOST = /conhost\.exe/i;

/** Start times are accurate to a few clock ticks only. */
const START_TIME_MARGIN_MS = 30;

/**
 * Whether the server that was started as `pid` runs processes of its own, such as a browser. The launchers between `pid`
 * and the server, such as `npx` and a shell, do not count. `readyAt` is when the server finished its handshake.
 * If the processes cannot be listed, the answer is yes, which loses no state.
 */
export async function hasHelperProcesses(pid: number, readyAt: number, list = listProcesses): Promise<boolean> {
  const all = await list().catch(() => undefined);
  const root = all?.find((one) => one.pid === pid);
  if (!all || !root) return !all;
  const serversInput = await root.input?.();
  const seen = new Set([pid]);

  async function hasHelperBelow(parent: ProcessInfo, isBelowServer: boolean): Promise<boolean> {
    const mayBeServer = isBelowServer || !LAUNCHER.test(await parent.commandLine());
    for (const child of (all ?? []).filter((one) => one.parent === parent.pid && !seen.has(one.pid))) {
      seen.add(child.pid);
      if (CONSOLE_HOST.test(await child.commandLine())) continue;
      // Every launcher has done its work by the time of the handshake.
      if ((child.startedAt ?? 0) > readyAt + START_TIME_MARGIN_MS) return true;
      // A launcher that is not in the list above still passes the server's stdin on.
      const inheritsInput = serversInput !== undefined && (await child.input?.()) === serversInput;
      if ((mayBeServer && !inheritsInput) || (await hasHelperBelow(child, mayBeServer))) return true;
    }
    return false;
  }

  // A helper whose parent has exited is no descendant any more, but is still in the server's group.
  return (await hasHelperBelow(root, false)) || all.some((one) => one.group === pid && !seen.has(one.pid));
}
