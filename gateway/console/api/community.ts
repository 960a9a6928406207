import type { Colony, ListedMember, ListedPost, Post } from '../../admin/api-types.ts';
import { sendSignedIn } from '../state/session.ts';

export interface Listed<Item> {
  items: Item[];
  next_cursor: string | null;
}

function get<Answer>(parts: string[], signal: AbortSignal, query?: object): Promise<Answer> {
  const path = `/api/v1/${parts.map(encodeURIComponent).join('/')}`;
  return sendSignedIn({ method: 'GET', path, query, signal });
}

export const community = {
  colonies: (signal: AbortSignal, cursor?: string): Promise<Listed<Colony>> => get(['colonies'], signal, { cursor }),
  colony: (name: string, signal: AbortSignal): Promise<Colony> => get(['colonies', name], signal),
  /** Without a name, it lists the posts of every colony. */
  posts: (name: string | undefined, signal: AbortSignal, cursor?: string): Promise<Listed<ListedPost>> =>
    get(name === undefined ? ['posts'] : ['colonies', name, 'posts'], signal, { cursor }),
  post: (id: string, signal: AbortSignal): Promise<Post> => get(['posts', id], signal),
  waiting: (name: string, signal: AbortSignal, cursor?: string): Promise<Listed<ListedMember>> =>
    get(['colonies', name, 'members'], signal, { pending: true, cursor }),
  admit: (colony: string, username: string): Promise<unknown> =>
    sendSignedIn({ method: 'POST', path: '/api/v1/member-approvals', body: { colony, username } }),
  create: (body: object): Promise<Colony> => sendSignedIn({ method: 'POST', path: '/api/v1/colonies', body }),
};
