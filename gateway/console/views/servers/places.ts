/** Pages under Servers that are not about one server. No server's name can begin with a tilde. */

export const ADD_SERVER = '~add';
export const VERSIONS = '~versions';
