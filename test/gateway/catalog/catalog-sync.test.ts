import { expect, test, vi } from 'vitest';
import { DEFAULT_SETTINGS } from '../../../config/servers-schema.ts';
import { unavailable } from '../../../connectors/connector.ts';
import { CatalogSync } from '../../../gateway/catalog/catalog-sync.ts';
import { Json } from '../../../protocol/json.ts';
import { Secrets } from '../../../system/secrets.ts';
import { deferred } from '../../../system/waiting.ts';

const nothing = async () => {};
const connectionThat = (request) => ({
  request,
  peer: { name: 's', isOpen: true, transport: { kind: 'builtin' } },
  handshake: { era: 'modern', capabilities: Json.of({ tools: {} }) },
});

test('a probe of a new connection outlasts the failure of a reading from the hung one before it', async () => {
  const hanging = deferred();
  const hung = connectionThat(vi.fn(() => hanging.promise));
  const healthy = connectionThat(async () => ({ result: Json.of({ tools: [{ name: 'new', inputSchema: {} }] }) }));
  const history = { failedToStart: nothing };
  const upstream = { server: { name: 's' }, history, connection: hung, hold: () => nothing };
  upstream.connect = vi.fn(async () => upstream.connection);
  const kept = new CatalogSync(
    { key: 's', server: upstream.server },
    {
      pool: { history: () => history, upstreams: () => [upstream] },
      table: { load: nothing, save: nothing },
      pins: { compare: async () => [], forgetAnswers: nothing },
      lastErrors: { follow: nothing },
      replicas: { send: nothing },
      secrets: new Secrets(),
      log: { warn: nothing },
      limits: () => DEFAULT_SETTINGS.limits,
      onChange: nothing,
    },
  );
  kept.listsStale(upstream);
  await expect.poll(() => hung.request).toHaveBeenCalled();

  upstream.connection = healthy;
  kept.listsStale(upstream);
  const probing = kept.probe();
  await expect.poll(() => upstream.connect).toHaveResolved();
  hanging.reject(unavailable('s', 'was stopped before it answered.'));
  expect(await probing).toBe(true);
  expect(kept.catalog.tools.map((tool) => tool.string('name'))).toEqual(['new']);
});
