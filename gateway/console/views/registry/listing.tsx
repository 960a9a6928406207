import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { OperationOutput } from '../../api/operations.ts';
import { Select } from '../../parts/controls.tsx';
import { Facts, Page, Panel } from '../../parts/layout.tsx';
import { Loaded, Notice } from '../../parts/notice.tsx';
import { ExternalLink } from '../../parts/text.tsx';
import { Ago } from '../../parts/time.tsx';
import { useOperation } from '../../state/polling.ts';
import { href, setQuery } from '../../state/route.ts';
import { ADD_SERVER } from '../servers/places.ts';
import { AddForm } from './add-form.tsx';
import { Added } from './added.tsx';

type Listing = OperationOutput<'registryShow'>;

function About({ listing }: { listing: Listing }): VNode {
  const { id, description, publisher, version, versions, publishedAt, repository, website, registry } = listing;
  const choices = versions.map((value) => ({ value, label: value }));
  return (
    <Panel title="About it">
      <div class="padded stack">
        <p>{description}</p>
        <Facts
          of={{
            Publisher: <strong>{publisher}</strong>,
            Id: <span class="mono">{id}</span>,
            Version:
              versions.length > 1 ? (
                <Select
                  label="Version"
                  value={version}
                  choices={choices}
                  onChange={(value) => setQuery({ version: value })}
                />
              ) : (
                version
              ),
            Published: publishedAt && !Number.isNaN(Date.parse(publishedAt)) && <Ago at={publishedAt} />,
            Repository: repository && <ExternalLink to={repository}>{repository}</ExternalLink>,
            Website: website && <ExternalLink to={website}>{website}</ExternalLink>,
            Registry: registry,
          }}
        />
      </div>
      <p class="panel-foot">The publisher wrote the description and the links. Nobody has checked them.</p>
    </Panel>
  );
}

export function ListingPage({ id, version }: { id: string; version: string | undefined }): VNode {
  const found = useOperation('registryShow', { id: version ? `${id}@${version}` : id }, { intervalMs: Infinity });
  const [added, setAdded] = useState<OperationOutput<'registryAdd'> | undefined>(undefined);
  return (
    <Page title={found.data?.title ?? id} parent={['Add a server', href(['servers', ADD_SERVER])]}>
      <Loaded from={found}>
        {(listing) => (
          <>
            {listing.status !== 'active' && (
              <Notice tone="warning">
                It is {listing.status}. {listing.statusMessage}
              </Notice>
            )}
            <div class="halves">
              <About listing={listing} />
              {added ? (
                <Added addition={added} />
              ) : (
                <AddForm key={listing.version} listing={listing} onAdded={setAdded} />
              )}
            </div>
          </>
        )}
      </Loaded>
    </Page>
  );
}
