import type { VNode } from 'preact';
import { choicesOf, Search, Select } from '../../parts/controls.tsx';
import { DECISIONS } from '../../parts/decisions.ts';
import { useDebounced } from '../../state/debounced.ts';
import { useOperation } from '../../state/polling.ts';
import { oneOf, type PageRoute, setQuery } from '../../state/route.ts';
import { usePerson } from '../../state/session.ts';
import { OUTCOMES } from './call-table.tsx';
import type { Filter } from './feed.ts';

const ANSWERS = { approved: ['Approved by a person'], rejected: ['Rejected by a person'] } as const;

export function useFilter({ of, text, user, server, decision, outcome }: PageRoute['query']): Filter {
  const { operator } = usePerson();
  return {
    of: operator && of === 'admin' ? of : undefined,
    text: useDebounced(text?.trim() || undefined),
    user: useDebounced(user?.trim() || undefined),
    server,
    decision: oneOf(DECISIONS, decision),
    answer: oneOf(ANSWERS, decision),
    outcome: oneOf(OUTCOMES, outcome),
  };
}

export function Filters({ query, isAdmin }: Pick<PageRoute, 'query'> & { isAdmin: boolean }): VNode {
  const { operator } = usePerson();
  const servers = useOperation('status', {}, { intervalMs: 30_000 }).data?.servers.map(({ name }) => name) ?? [];
  const bind = (name: string) => ({ value: query[name], onChange: (value?: string) => setQuery({ [name]: value }) });
  return (
    <div class="toolbar">
      <Search label={isAdmin ? 'Filter by action' : 'Filter by tool'} {...bind('text')} />
      {operator && (
        <input
          aria-label="User"
          placeholder="User"
          maxLength={500}
          value={query.user ?? ''}
          onInput={(event) => setQuery({ user: event.currentTarget.value || undefined })}
        />
      )}
      <Select label="Server" choices={choicesOf('Any server', servers)} {...bind('server')} />
      {!isAdmin && (
        <Select
          label="Decision"
          choices={choicesOf('Any decision', { ...DECISIONS, ...ANSWERS })}
          {...bind('decision')}
        />
      )}
      <Select
        label="Outcome"
        choices={choicesOf('Any outcome', isAdmin ? { ok: OUTCOMES.ok, refused: OUTCOMES.refused } : OUTCOMES)}
        {...bind('outcome')}
      />
    </div>
  );
}
