import type { VNode } from 'preact';
import { Page } from '../../parts/layout.tsx';
import { href, type PageRoute } from '../../state/route.ts';
import { IssueToken } from './issue-token.tsx';
import { Tokens } from './tokens.tsx';
import { Users } from './users.tsx';

export function Members({ parts: [page] }: PageRoute): VNode {
  if (page === 'token') return <IssueToken />;
  const actions = (
    <>
      <a class="button" href={href(['activity'], { of: 'admin' })}>
        Record of administration
      </a>
      <a class="button primary" href={href(['members', 'token'])}>
        Issue a token
      </a>
    </>
  );
  return (
    <Page
      title="Members"
      about="Everyone who has had a token, or has come through your identity provider."
      actions={actions}
    >
      <Users />
      <Tokens />
    </Page>
  );
}
