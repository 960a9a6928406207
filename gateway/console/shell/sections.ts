import type { VNode } from 'preact';
import type { IconName } from '../parts/icon.tsx';
import type { Overview } from '../state/overview.ts';
import type { PageRoute } from '../state/route.ts';
import type { Person } from '../state/session.ts';
import { Activity } from '../views/activity/activity.tsx';
import { Approvals } from '../views/approvals/approvals.tsx';
import { Colony } from '../views/colony/colony.tsx';
import { Community } from '../views/community/community.tsx';
import { Members } from '../views/members/members.tsx';
import { SignIns } from '../views/own-sign-ins/sign-ins.tsx';
import { Policy } from '../views/policy/policy.tsx';
import { Servers } from '../views/servers/servers.tsx';
import { Tools } from '../views/tools/tools.tsx';

export interface Section {
  /** The first part of the section's URL, and the name of its icon. */
  name: IconName;
  title: string;
  /** The view gets the rest of the URL. */
  View: (route: PageRoute) => VNode;
}

/** The console opens at the first section. This only shortens the menu: the API decides who may see what. */
export function sectionsFor({ operator }: Person, { colonies, hasCommunity, hasSignIns }: Overview): Section[] {
  const all: (Section | false)[] = [
    operator && { name: 'servers', title: 'Servers', View: Servers },
    { name: 'approvals', title: 'Approvals', View: Approvals },
    { name: 'activity', title: 'Activity', View: Activity },
    operator && { name: 'tools', title: 'Tools', View: Tools },
    operator && { name: 'policy', title: 'Policy', View: Policy },
    operator && { name: 'members', title: 'Members', View: Members },
    colonies.length > 0 && { name: 'colony', title: 'Colony', View: Colony },
    hasCommunity && { name: 'community', title: 'Community', View: Community },
    hasSignIns && { name: 'sign-ins', title: 'Sign-ins', View: SignIns },
  ];
  return all.filter((section) => section !== false);
}
