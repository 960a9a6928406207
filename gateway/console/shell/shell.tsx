import type { VNode } from 'preact';
import { useErrorBoundary, useLayoutEffect, useRef } from 'preact/hooks';
import { isReachable } from '../api/request.ts';
import { Empty, Page } from '../parts/layout.tsx';
import { Failure, Loaded, Notice } from '../parts/notice.tsx';
import { useAction } from '../state/action.ts';
import { loadOverview, OverviewContext } from '../state/overview.ts';
import { usePolling } from '../state/polling.ts';
import { type PageRoute, useRoute } from '../state/route.ts';
import { signOut, usePerson } from '../state/session.ts';
import { useShared } from '../state/shared.ts';
import { chosenWorkspace } from '../state/workspace.ts';
import { type Section, sectionsFor } from './sections.ts';
import { Sidebar } from './sidebar.tsx';

function UnreachableNotice(): VNode | null {
  if (useShared(isReachable)) return null;
  return (
    <Notice tone="warning">
      The gateway is not answering, so this page may be out of date. It keeps trying. If the gateway has moved,{' '}
      <code>gateway console</code> finds it.
    </Notice>
  );
}

/** An error in one view leaves the menu and the other views working. */
function Content({ section, route }: { section: Section | undefined; route: PageRoute }): VNode {
  const [error] = useErrorBoundary() as [Error | undefined, unknown];
  if (error) {
    return (
      <Page title="This page failed">
        <Failure error={error} />
      </Page>
    );
  }
  if (section) return <section.View parts={route.parts.slice(1)} query={route.query} />;
  return (
    <Page title="Nothing is here">
      <div class="panel">
        <Empty title="This page does not exist, or is not open to you">Choose another from the menu.</Empty>
      </div>
    </Page>
  );
}

export function Shell(): VNode {
  const person = usePerson();
  const route = useRoute();
  const overview = usePolling(loadOverview, 'overview', 5000);
  const workspace = useShared(chosenWorkspace);
  const signingOut = useAction(signOut);
  const sections = overview.data ? sectionsFor(person, overview.data) : [];
  const section = route.parts.length === 0 ? sections[0] : sections.find(({ name }) => name === route.parts[0]);

  const place = route.parts.join('/');
  const main = useRef<HTMLElement>(null);
  const lastPlace = useRef(place);
  useLayoutEffect(() => {
    if (lastPlace.current === place) return;
    lastPlace.current = place;
    main.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [place]);

  useLayoutEffect(() => {
    if (signingOut.error) scrollTo(0, 0);
  }, [signingOut.error]);

  return (
    <OverviewContext.Provider value={overview.data}>
      <div class="shell">
        <Sidebar sections={sections} current={section} onSignOut={() => signingOut.start()} />
        <main ref={main} tabIndex={-1}>
          {signingOut.error && (
            <Notice tone="bad">
              <strong>You are still signed in</strong>
              Signing out failed. {signingOut.error.message} Try again before you leave this browser.
            </Notice>
          )}
          <UnreachableNotice />
          <Loaded from={overview}>
            {() => <Content key={`${place} ${workspace}`} section={section} route={route} />}
          </Loaded>
        </main>
      </div>
    </OverviewContext.Provider>
  );
}
