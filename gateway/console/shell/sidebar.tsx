import type { VNode } from 'preact';
import { Icon } from '../parts/icon.tsx';
import { useOperation } from '../state/polling.ts';
import { href } from '../state/route.ts';
import { usePerson } from '../state/session.ts';
import { Brand } from './brand.tsx';
import type { Section } from './sections.ts';
import { ThemeButton } from './theme-button.tsx';

function WaitingCount(): VNode {
  const waiting = useOperation('approvals', { brief: true }).data?.length ?? 0;
  return (
    <span aria-live="polite" aria-atomic="true" class={waiting > 0 ? 'count' : 'unseen'}>
      {waiting > 0 && (
        <>
          {waiting}
          <span class="unseen"> waiting</span>
        </>
      )}
    </span>
  );
}

interface SidebarProps {
  sections: Section[];
  current: Section | undefined;
  onSignOut: () => void;
}

export function Sidebar({ sections, current, onSignOut }: SidebarProps): VNode {
  const { user, teams, operator } = usePerson();
  return (
    <header class="sidebar">
      <button type="button" class="button skip" onClick={() => document.querySelector('main')?.focus()}>
        Skip to the page
      </button>
      <Brand />
      <nav aria-label="Sections">
        {sections.map(({ name, title }) => (
          <a key={name} href={href([name])} aria-current={name === current?.name ? 'page' : undefined}>
            <Icon name={name} />
            {title}
            {name === 'approvals' && <WaitingCount />}
          </a>
        ))}
      </nav>
      <div class="account">
        <div>
          <strong title={user}>{user}</strong>
          <span>{[operator ? 'Operator' : 'Member', ...teams].join(' · ')}</span>
        </div>
        <ThemeButton />
        <button type="button" class="icon-button" aria-label="Sign out" title="Sign out" onClick={onSignOut}>
          <Icon name="leave" />
        </button>
      </div>
    </header>
  );
}
