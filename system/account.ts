import { userInfo } from 'node:os';

/** The user whom this process runs as. */
export function accountName(): string {
  try {
    return userInfo().username;
  } catch {
    // A container may run as an id that has no name.
    return 'local';
  }
}
