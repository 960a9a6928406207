import type { VNode } from 'preact';
import type { OperationOutput } from '../../api/operations.ts';
import { Badge } from '../../parts/badge.tsx';
import { Search } from '../../parts/controls.tsx';
import { Empty, Page } from '../../parts/layout.tsx';
import { Loaded, Message, Notice } from '../../parts/notice.tsx';
import { useDebounced } from '../../state/debounced.ts';
import { useOperation } from '../../state/polling.ts';
import { href, type PageRoute, setQuery } from '../../state/route.ts';
import { ADD_SERVER } from '../servers/places.ts';
import { ListingPage } from './listing.tsx';

/** Each search goes to another site, so it waits for a longer pause than a filter does. */
const SEARCH_DELAY_MS = 400;

function Found({ server }: { server: OperationOutput<'registrySearch'>['servers'][number] }): VNode {
  const { id, title, version, description, publisher, status, via } = server;
  return (
    <li class="stack close linked">
      <div class="row">
        <h2>
          <a class="row-link" href={href(['servers', ADD_SERVER, id])}>
            {title ?? id}
          </a>
        </h2>
        {status !== 'active' && <Badge look={[status, 'warning']} />}
        {via.map((way) => (
          <Badge key={way} look={[way, 'plain']} />
        ))}
      </div>
      <p>{description}</p>
      <p class="muted">{[title && id, version, `published by ${publisher}`].filter(Boolean).join(' · ')}</p>
    </li>
  );
}

function Results({ words }: { words: string }): VNode {
  const found = useOperation('registrySearch', { query: words }, { intervalMs: Infinity });
  return (
    <Loaded from={found}>
      {({ servers, truncated, errors }) => (
        <>
          {errors.map((error) => (
            <Notice key={error} tone="warning">
              <Message text={error} />
            </Notice>
          ))}
          {servers.length === 0 && <Empty title="No server matches">Try fewer or shorter words.</Empty>}
          <ul class="list" aria-busy={!found.isCurrent}>
            {servers.map((server) => (
              <Found key={server.id} server={server} />
            ))}
          </ul>
          {truncated && <p class="panel-foot">There are more. Add a word to narrow the search.</p>}
        </>
      )}
    </Loaded>
  );
}

function RegistrySearch({ typed }: { typed: string | undefined }): VNode {
  const words = useDebounced(typed?.trim(), SEARCH_DELAY_MS);
  return (
    <Page
      title="Add a server"
      parent={['Servers', href(['servers'])]}
      about="From the MCP registry. Anyone can publish there, so check the publisher."
    >
      <div class="panel">
        <div class="toolbar">
          <Search label="Search the registry" value={typed} onChange={(value) => setQuery({ query: value })} />
        </div>
        {words ? (
          <Results words={words} />
        ) : (
          <Empty title="Search by name">Type the name of a product or a service, such as “postgres”.</Empty>
        )}
      </div>
    </Page>
  );
}

export function Registry({ id, query }: { id: string | undefined; query: PageRoute['query'] }): VNode {
  return id === undefined ? <RegistrySearch typed={query.query} /> : <ListingPage id={id} version={query.version} />;
}
