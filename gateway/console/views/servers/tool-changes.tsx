import type { VNode } from 'preact';
import { Badge, type StatusLabel } from '../../parts/badge.tsx';
import { Diff } from './diff.tsx';

const CHANGES = {
  new: ['New', 'busy'],
  changed: ['Changed', 'warning'],
  removed: ['Removed', 'bad'],
} as const satisfies Record<string, StatusLabel>;

interface ToolChange {
  tool: string;
  change: keyof typeof CHANGES;
  before: unknown;
  after: unknown;
}

/** A tool can appear twice, when two callers' connections list it differently. */
export function ToolChanges({ of }: { of: ToolChange[] }): VNode {
  return (
    <>
      {of.map(({ tool, change, before, after }, at) => (
        <div key={at} class="stack close">
          <div class="row">
            <h3 class="mono">{tool}</h3>
            <Badge look={CHANGES[change]} />
          </div>
          <Diff before={before} after={after} />
        </div>
      ))}
    </>
  );
}
