import { createHash, randomUUID } from 'node:crypto';
import { createServer } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import { text } from 'node:stream/consumers';
import { listen } from '../scripted-remote.ts';

/**
 * A strict little issuer for faults, which approves at once. Its refresh tokens work once, and it matches redirect
 * URIs to the letter. A test may change `metadata`, `clients`, `lifetime` and `extra` (merged into each token answer),
 * clear `access` to make every token stale, or set `intercept` to return `[status, body, headers]` in its place.
 */
export async function scriptedIssuer(box, { tls } = {}) {
  const [codes, refreshTokens] = [new Map(), new Map()];
  const mint = (kind) => {
    issuer.secrets.push(`${kind}.${randomUUID()}`);
    return issuer.secrets.at(-1);
  };
  const take = (map, key) => [map.get(key), map.delete(key)][0];

  const grantOf = (form) => {
    if (form.grant_type === 'client_credentials') return form;
    if (form.grant_type === 'refresh_token') return take(refreshTokens, form.refresh_token);
    const asked = take(codes, form.code);
    const proof = createHash('sha256').update(form.code_verifier).digest('base64url');
    return asked?.code_challenge === proof && asked.redirect_uri === form.redirect_uri ? asked : undefined;
  };
  const routes = {
    '/register': (metadata) => {
      const client_id = randomUUID();
      return [201, (issuer.clients[client_id] = { ...metadata, client_id })];
    },
    '/authorize': (query) => {
      if (!issuer.clients[query.client_id]?.redirect_uris.includes(query.redirect_uri)) return [400, {}];
      const code = mint('code');
      codes.set(code, query);
      const answer = new URLSearchParams({ code, state: query.state, iss: issuer.url });
      return [302, {}, { location: `${query.redirect_uri}?${answer.toString()}` }];
    },
    '/token': (form, { authorization }) => {
      const [id, secret] = authorization
        ? atob(authorization.slice('Basic '.length)).split(':').map(decodeURIComponent)
        : [form.client_id, form.client_secret];
      if (!issuer.clients[id] || issuer.clients[id].client_secret !== secret) return [401, { error: 'invalid_client' }];
      const grant = grantOf(form);
      if (!grant) return [400, { error: 'invalid_grant' }];
      const tokens = { access_token: mint('access'), token_type: 'Bearer', expires_in: issuer.lifetime };
      issuer.access.set(tokens.access_token, grant);
      if (grant !== form) refreshTokens.set((tokens.refresh_token = mint('refresh')), grant);
      return [200, { ...tokens, ...issuer.extra }];
    },
    '/revoke': () => [200, {}],
  };
  const handle = async (request, response) => {
    const { pathname: path, search } = new URL(request.url, issuer.url);
    const body = await text(request);
    const fields = body.startsWith('{') ? JSON.parse(body) : Object.fromEntries(new URLSearchParams(body || search));
    issuer.seen.push({ path, fields, headers: request.headers });
    const [status, answer, headers] = (await issuer.intercept?.(path, fields)) ||
      (path === issuer.metadataPath ? [200, issuer.metadata] : routes[path]?.(fields, request.headers)) || [404, {}];
    response.writeHead(status, { 'content-type': 'application/json', ...headers }).end(JSON.stringify(answer));
  };

  const port = await listen(box, tls ? createTlsServer(tls, handle) : createServer(handle));
  const url = `${tls ? 'https' : 'http'}://127.0.0.1:${port}`;
  const issuer = {
    url,
    port,
    metadataPath: '/.well-known/oauth-authorization-server',
    metadata: {
      issuer: url,
      authorization_endpoint: `${url}/authorize`,
      token_endpoint: `${url}/token`,
      registration_endpoint: `${url}/register`,
      revocation_endpoint: `${url}/revoke`,
      response_types_supported: ['code'],
      code_challenge_methods_supported: ['S256'],
      authorization_response_iss_parameter_supported: true,
    },
    clients: {},
    lifetime: 3600,
    extra: {},
    intercept: undefined,
    access: new Map(),
    /** Every code and token that it has made. */
    secrets: [],
    seen: [],
    sent: (path) => issuer.seen.filter((request) => request.path === path).map(({ fields }) => fields),
    refreshes: () => issuer.sent('/token').filter(({ grant_type }) => grant_type === 'refresh_token'),
    scopesOf: (token) => issuer.access.has(token) && (issuer.access.get(token).scope ?? '').split(' '),
  };
  return issuer;
}
