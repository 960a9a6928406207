import type { ConfiguredServer } from '../../../config/load.ts';

/** `members` is the default: members' processes are confined, and the owner's are not. */
export type Confinement = 'confined' | 'members' | 'none';

/** Null unless the server is local and can be used. */
export function confinementOf({ server, written, project }: ConfiguredServer): Confinement | null {
  if (server?.target.kind !== 'local') return null;
  if ((written.entry?.sandbox ?? written.defaults.sandbox) === undefined && !project) return 'members';
  return server.target.sandbox ? 'confined' : 'none';
}
