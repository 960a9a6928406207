import { Shared } from './shared.ts';

const STORED = 'gateway-workspace';

/** The workspace that an operator has chosen in this tab. Without one, the gateway picks the likeliest. */
export const chosenWorkspace = new Shared(sessionStorage.getItem(STORED) ?? undefined);

export function chooseWorkspace(workspace: string | undefined): void {
  if (workspace === undefined) sessionStorage.removeItem(STORED);
  else sessionStorage.setItem(STORED, workspace);
  chosenWorkspace.set(workspace);
}
