import type { VNode } from 'preact';
import { useOperation } from '../../state/polling.ts';

/** `children` is shown while no package is being installed for the server. */
export function InstallProgress({ server, children }: { server: string; children: string }): VNode {
  const install = useOperation('installs', {}, { intervalMs: 500 }).data?.find((one) => one.server === server);
  return (
    <p class="muted" role="status">
      {install ? `${install.text}…` : children}
    </p>
  );
}
