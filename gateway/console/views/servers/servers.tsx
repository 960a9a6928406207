import type { VNode } from 'preact';
import type { ServerStatus, UsageReport } from '../../../admin/api-types.ts';
import { count, counted, NONE } from '../../format.ts';
import { choicesOf, Search, Select } from '../../parts/controls.tsx';
import { Empty, Page, Panel, Tiles } from '../../parts/layout.tsx';
import { Loaded, Message, Notice } from '../../parts/notice.tsx';
import { Problems } from '../../parts/problems.tsx';
import { WorkspaceSelect } from '../../parts/workspace-select.tsx';
import { useOperation } from '../../state/polling.ts';
import { href, type PageRoute, setQuery, useRoute } from '../../state/route.ts';
import { Versions } from '../packages/versions.tsx';
import { Registry } from '../registry/registry.tsx';
import { Connections } from './connections.tsx';
import { ADD_SERVER, VERSIONS } from './places.ts';
import { ServerPage } from './server-page.tsx';
import { ServerTable } from './server-table.tsx';
import { needsAttention, STATES } from './states.ts';
import { UsagePanel, useUsage } from './usage.tsx';

interface Props {
  servers: ServerStatus[];
  usage: UsageReport | undefined;
}

const FILTERS = choicesOf('Any state', { attention: ['Needs attention'], ...STATES });

function Summary({ servers, usage }: Props): VNode {
  const connected = servers.filter(({ state }) => state === 'connected').length;
  const troubled = servers.filter(needsAttention).length;
  const { calls = 0, errors = 0 } = usage?.total ?? {};
  return (
    <Tiles
      of={[
        { label: 'Connected', value: count(connected), note: `of ${counted(servers.length, 'server')}` },
        { label: 'Need attention', value: count(troubled), tone: troubled > 0 && 'warning' },
        { label: 'Tools', value: count(servers.reduce((sum, { tools }) => sum + tools, 0)) },
        {
          label: useRoute().query.period === 'day' ? 'Calls in 24 hours' : 'Calls in an hour',
          value: usage ? count(calls) : NONE,
          note: calls > 0 ? `${Number(((100 * errors) / calls).toFixed(1))}% failed` : undefined,
        },
      ]}
    />
  );
}

function AllServers({ servers, usage, query: { name, state } }: Props & Pick<PageRoute, 'query'>): VNode {
  const shown = servers
    .filter((server) => server.name.toLowerCase().includes(name?.trim().toLowerCase() ?? ''))
    .filter((server) => (state === 'attention' ? needsAttention(server) : (state ?? server.state) === server.state));
  const filters = (
    <>
      <Search label="Filter servers" value={name} onChange={(value) => setQuery({ name: value })} />
      <Select label="State" value={state} choices={FILTERS} onChange={(value) => setQuery({ state: value })} />
    </>
  );
  return (
    <Panel title="All servers" actions={filters}>
      {shown.length > 0 ? (
        <ServerTable servers={shown} usage={usage} />
      ) : (
        <Empty title="No server matches">Change the name or the state above.</Empty>
      )}
    </Panel>
  );
}

function ServerList({ query }: Pick<PageRoute, 'query'>): VNode {
  const status = useOperation('status', {}, { intervalMs: 1000 });
  const usage = useUsage();
  const { version, workspace } = status.data ?? {};
  const actions = (
    <>
      <WorkspaceSelect />
      <a class="button" href={href(['servers', VERSIONS])}>
        Versions
      </a>
      <a class="button primary" href={href(['servers', ADD_SERVER])}>
        Add a server
      </a>
    </>
  );
  return (
    <Page
      title="Servers"
      actions={actions}
      about={version && `Gateway ${version}${workspace ? `, as seen from ${workspace}` : ''}`}
    >
      <Loaded from={status}>
        {({ servers, connections, problems, store, vault, config }) => (
          <>
            {[store.error, store.audit, vault.error].map(
              (text) =>
                text && (
                  <Notice key={text} tone="bad">
                    <Message text={text} />
                  </Notice>
                ),
            )}
            {servers.length > 0 && <Summary servers={servers} usage={usage.data} />}
            {problems.length > 0 && (
              <Panel title="Config problems">
                <Problems of={problems} />
              </Panel>
            )}
            {servers.length > 0 ? (
              <>
                <UsagePanel usage={usage} />
                <AllServers servers={servers} usage={usage.data} query={query} />
              </>
            ) : (
              <div class="panel">
                <Empty title="No servers yet">
                  <a href={href(['servers', ADD_SERVER])}>Find one in the registry</a>, bring in your editors' servers
                  with <code>gateway import</code>, or edit <code>{config}</code>. They appear here as you save.
                </Empty>
              </div>
            )}
            {servers.length + connections.length > 0 && <Connections of={connections} />}
          </>
        )}
      </Loaded>
    </Page>
  );
}

export function Servers({ parts: [name, id], query }: PageRoute): VNode {
  if (name === ADD_SERVER) return <Registry id={id} query={query} />;
  if (name === VERSIONS) return <Versions />;
  return name === undefined ? <ServerList query={query} /> : <ServerPage name={name} />;
}
