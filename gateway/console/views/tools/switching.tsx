import type { VNode } from 'preact';
import type { CatalogRow } from '../../../admin/api-types.ts';
import { run } from '../../api/operations.ts';
import { EditOutcome } from '../../parts/config-change.tsx';
import { Switch } from '../../parts/controls.tsx';
import { Failure } from '../../parts/notice.tsx';
import { useAction } from '../../state/action.ts';

export interface ToolSwitches {
  switchFor: (row: CatalogRow) => VNode;
  /** What the last switch left to say. */
  outcome: VNode;
}

/** `team` only selects the entry that the row came from. A switch applies to everyone who uses that entry. */
export function useToolSwitches(team: string | undefined): ToolSwitches {
  const change = useAction(async (_signal, { server, tool }: CatalogRow, enabled: boolean) => {
    const edit = await run('switch', { server, tool, enabled }, { team });
    if (edit.outcome === 'read-only') scrollTo(0, 0);
    return edit;
  });
  return {
    switchFor: (row) => (
      <Switch
        label={`${row.server} / ${row.tool}`}
        isOn={!row.isDisabled}
        onChange={(isOn) => change.start(row, isOn)}
      />
    ),
    outcome: (
      <>
        <Failure error={change.error} />
        <EditOutcome edit={change.result} server={change.result?.server ?? ''} />
      </>
    ),
  };
}
