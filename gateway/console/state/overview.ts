import { createContext } from 'preact';
import { useContext } from 'preact/hooks';
import { type OperationOutput, run } from '../api/operations.ts';
import { ApiError } from '../api/request.ts';
import { chooseWorkspace } from './workspace.ts';

export type Overview = OperationOutput<'overview'>;

export const OverviewContext = createContext<Overview | undefined>(undefined);

export function useOverview(): Overview {
  return useContext(OverviewContext) as Overview;
}

/** Forgets the chosen workspace if it is no longer in use, or if a member has signed in since it was chosen. */
export async function loadOverview(signal: AbortSignal): Promise<Overview> {
  try {
    return await run('overview', {}, { signal });
  } catch (error) {
    if (error instanceof ApiError && (error.status === 400 || error.status === 403)) chooseWorkspace(undefined);
    throw error;
  }
}
