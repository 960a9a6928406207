import type { VNode } from 'preact';
import { Select } from '../../parts/controls.tsx';
import { WorkspaceSelect } from '../../parts/workspace-select.tsx';
import { useOverview } from '../../state/overview.ts';
import { setQuery } from '../../state/route.ts';

/** Chooses whose tools are shown. A team's members have no workspace. */
export function TeamSelect({ team }: { team: string | undefined }): VNode {
  const choices = [
    { value: undefined, label: 'As yourself' },
    ...useOverview().teams.map((name) => ({ value: name, label: `As team ${name}` })),
    { value: '', label: 'As a member of no team' },
  ];
  return (
    <>
      {team === undefined && <WorkspaceSelect />}
      <Select label="Team" value={team} choices={choices} onChange={(value) => setQuery({ team: value })} />
    </>
  );
}
