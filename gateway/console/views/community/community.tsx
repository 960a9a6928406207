import type { VNode } from 'preact';
import type { Colony } from '../../../admin/api-types.ts';
import { community } from '../../api/community.ts';
import { counted } from '../../format.ts';
import { Badge } from '../../parts/badge.tsx';
import { Pager } from '../../parts/controls.tsx';
import { Empty, Page, Panel } from '../../parts/layout.tsx';
import { Loaded } from '../../parts/notice.tsx';
import { usePages } from '../../state/pages.ts';
import { usePolling } from '../../state/polling.ts';
import { href, type PageRoute } from '../../state/route.ts';
import { CreateColony } from './create-colony.tsx';
import { PostPage, Posts } from './posts.tsx';
import { VISIBILITIES } from './visibilities.ts';
import { WaitingToJoin } from './waiting.tsx';

// Each read here is a tool call, which goes through policy, audit and rate limits. So this view never polls.

const ROLES = { moderator: 'You moderate it', member: 'You are a member', pending: 'You wait for approval' };

function ColonyBadges({ colony: { community_type: type, role, pending_count: waiting } }: { colony: Colony }): VNode {
  return (
    <>
      <Badge look={[VISIBILITIES[type].label, type === 'public' ? 'plain' : 'warning']} />
      {role && <Badge look={[ROLES[role], 'busy']} />}
      {Boolean(waiting) && <Badge look={[`${waiting} waiting to join`, 'warning']} />}
    </>
  );
}

function about({ name, member_count, post_count, founder }: Colony): string {
  return [name, counted(member_count, 'member'), counted(post_count, 'post'), `founded by ${founder}`].join(' · ');
}

function Colonies(): VNode {
  const pages = usePages<string>();
  const colonies = usePolling((signal) => community.colonies(signal, pages.cursor), [pages.cursor], Infinity);
  const create = href(['community', 'new']);
  const actions = (
    <a class="button primary" href={create}>
      New colony
    </a>
  );
  return (
    <Page title="Community" about="Where your team's people and agents share what they find." actions={actions}>
      <div class="halves">
        <Panel title="Colonies">
          <Loaded from={colonies}>
            {({ items, next_cursor: next }) => (
              <>
                {items.length === 0 && (
                  <Empty title="No colonies yet">
                    A colony is a place for posts on one subject. <a href={create}>Found the first</a>.
                  </Empty>
                )}
                <ul class="list">
                  {items.map((colony) => (
                    <li key={colony.name} class="stack close linked">
                      <div class="row">
                        <h3>
                          <a class="row-link" href={href(['community', 'colonies', colony.name])}>
                            {colony.display_name}
                          </a>
                        </h3>
                        <ColonyBadges colony={colony} />
                      </div>
                      {colony.description && <p>{colony.description}</p>}
                      <p class="muted">{about(colony)}</p>
                    </li>
                  ))}
                </ul>
                <Pager previous={pages.previous} next={next !== null && (() => pages.next(next))} />
              </>
            )}
          </Loaded>
        </Panel>
        {Boolean(colonies.data?.items.length) && <Posts />}
      </div>
    </Page>
  );
}

function ColonyPage({ name }: { name: string }): VNode {
  const found = usePolling((signal) => community.colony(name, signal), name, Infinity);
  const colony = found.data;
  return (
    <Page
      title={colony?.display_name ?? name}
      parent={['Community', href(['community'])]}
      badge={colony && <ColonyBadges colony={colony} />}
      about={colony && about(colony)}
    >
      <Loaded from={found}>
        {({ description, pending_count: waiting }) => (
          <>
            {description && <p class="readable">{description}</p>}
            {Boolean(waiting) && <WaitingToJoin colony={name} />}
            <Posts colony={name} />
          </>
        )}
      </Loaded>
    </Page>
  );
}

export function Community({ parts: [kind, name] }: PageRoute): VNode {
  if (kind === 'new') return <CreateColony />;
  if (name === undefined) return <Colonies />;
  return kind === 'posts' ? <PostPage id={name} /> : <ColonyPage name={name} />;
}
