import type * as z from 'zod';
import type { Operations } from '../../admin/api-types.ts';
import { sendSignedIn } from '../state/session.ts';
import { chosenWorkspace } from '../state/workspace.ts';
import { ROUTES } from './routes.ts';

export type OperationName = keyof typeof ROUTES;
export type OperationInput<Of extends OperationName> = z.input<Operations[Of]['input']> & object;
export type OperationOutput<Of extends OperationName> = Awaited<ReturnType<Operations[Of]['run']>>;

export interface OperationOptions {
  /** Get the answer that a member of this team would get, or of no team if it is empty. */
  team?: string | undefined;
  signal?: AbortSignal | undefined;
}

export function run<Of extends OperationName>(
  name: Of,
  input: OperationInput<Of>,
  { team, signal }: OperationOptions = {},
): Promise<OperationOutput<Of>> {
  const [method, path] = ROUTES[name];
  const isRead = method === 'GET';
  return sendSignedIn({
    method,
    path,
    query: { ...(isRead && input), team, workspace: chosenWorkspace.value },
    body: isRead ? undefined : input,
    signal,
  });
}
