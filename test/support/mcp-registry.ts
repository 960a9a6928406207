import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { expect } from 'vitest';
import { listen } from './scripted-remote.ts';

/** Lists how an answer departs from the registry's OpenAPI description, when MCP_REGISTRY_OPENAPI names that YAML file. */
async function openApiCheck() {
  const file = process.env.MCP_REGISTRY_OPENAPI;
  if (!file) return () => [];
  const [{ Ajv2020 }, { parse }] = await Promise.all([import('ajv/dist/2020.js'), import('yaml')]);
  const { components } = parse(readFileSync(file, 'utf8'));
  const ajv = new Ajv2020({ strict: false, validateFormats: false }).addSchema({ components }, 'api');
  return (schema, body) => (ajv.validate(`api#/components/schemas/${schema}`, body) ? [] : ajv.errors);
}

/**
 * A fake MCP registry. `add` takes a server.json, of which later versions come last. A listing that is `malformed` on
 * purpose is not checked against the schema.
 */
export async function mcpRegistry(box, { pageSize = 100, token } = {}) {
  const check = await openApiCheck();
  const [entries, malformed, requests, violations] = [[], new Set(), [], []];
  const isLatest = (entry) => entries.findLast(({ server }) => server.name === entry.server.name) === entry;
  const present = (entry) => {
    const official = { status: entry.status, publishedAt: '2026-01-02T03:04:05Z', isLatest: isLatest(entry) };
    return { server: entry.server, _meta: { 'io.modelcontextprotocol.registry/official': official } };
  };
  const page = (all, cursor) => {
    const [start, end] = [Number(cursor ?? 0), Number(cursor ?? 0) + pageSize];
    const servers = all.slice(start, end).map(present);
    return [
      'ServerList',
      { servers, metadata: { count: servers.length, nextCursor: end < all.length ? String(end) : undefined } },
    ];
  };

  function answer({ pathname, searchParams: query }) {
    const [, id, version] = /^\/v0\.1\/servers(?:\/([^/]+)\/versions(?:\/([^/]+))?)?$/.exec(pathname) ?? ['', ''];
    if (id === undefined) {
      const matches = entries.filter(({ server }) => server.name.toLowerCase().includes(query.get('search') ?? ''));
      return page(query.get('version') === 'latest' ? matches.filter(isLatest) : matches, query.get('cursor'));
    }
    const versions = entries.filter(({ server }) => server.name === decodeURIComponent(id)).toReversed();
    if (version === undefined) return versions.length > 0 ? page(versions, query.get('cursor')) : [];
    const found = versions.find(({ server }) => version === 'latest' || server.version === decodeURIComponent(version));
    return found ? ['ServerResponse', present(found)] : [];
  }

  const port = await listen(
    box,
    createServer((request, response) => {
      requests.push(request.url);
      if (token && request.headers.authorization !== `Bearer ${token}`) return response.writeHead(401).end();
      const [schema, body] = answer(new URL(request.url, 'http://127.0.0.1'));
      const text = JSON.stringify(body ?? { error: 'Server not found' });
      if (schema && !(body.servers ?? [body]).some(({ server }) => malformed.has(server)))
        violations.push(...check(schema, JSON.parse(text)));
      return response.writeHead(body ? 200 : 404, { 'content-type': 'application/json' }).end(text);
    }),
  );
  box.onClose(() => expect(violations).toEqual([]));

  function add(given, { status = 'active', isMalformed = false } = {}) {
    const server = { version: '1.0.0', description: 'A server.', ...given };
    if (isMalformed) malformed.add(server);
    entries.push({ server, status });
  }
  return { url: `http://127.0.0.1:${port}`, add, requests };
}

export function npmPackage(identifier, version, rest = {}) {
  return { registryType: 'npm', identifier, version, transport: { type: 'stdio' }, ...rest };
}
