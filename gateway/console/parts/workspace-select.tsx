import type { VNode } from 'preact';
import { useOverview } from '../state/overview.ts';
import { useShared } from '../state/shared.ts';
import { chooseWorkspace, chosenWorkspace } from '../state/workspace.ts';
import { Select } from './controls.tsx';

/** A long path is cut at its start, because its end tells workspaces apart. */
function labelOf(workspace: string, all: string[]): string {
  const endOf = (path: string): string => path.replace(/^.{8,}[\\/](?=[^\\/]+[\\/][^\\/]+$)/, '…/');
  return all.some((other) => other !== workspace && endOf(other) === endOf(workspace)) ? workspace : endOf(workspace);
}

export function WorkspaceSelect(): VNode | null {
  const { workspaces } = useOverview();
  const chosen = useShared(chosenWorkspace);
  if (workspaces.length === 0 && chosen === undefined) return null;
  const choices = [
    { value: undefined, label: 'Default workspace' },
    ...workspaces.map((value) => ({ value, label: labelOf(value, workspaces) })),
  ];
  return <Select label="Workspace" value={chosen} choices={choices} onChange={chooseWorkspace} />;
}
