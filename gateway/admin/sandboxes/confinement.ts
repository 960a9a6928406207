import type { ConfiguredServer } from '../../../config/load.ts';

/** `members` is the default: members' processes are confined, and the owner's are not. */
export type Confinement = 'confined' | 'members' | 'none';

/** Null unless the server is local and can be used. */
export function confinementOf({ server, written, project }: ConfiguredServer): Confinement | null {
  if (server?.target.kind !== 'local') return null;
  const isUnset = (written.entry?.sandbox ?? written.defaults.sandbox) === undefined;
  // An operator with a token is a member, so a project that they look at is loaded with the members' default.
  if (isUnset && (!project || server.target.sandbox?.isForMember)) return 'members';
  return server.target.sandbox ? 'confined' : 'none';
}
