import type { IncomingMessage, RequestListener } from 'node:http';
import express, { type Request, type Response } from 'express';
import { teamName } from '../../config/identities.ts';
import { AccessDenied } from '../../protocol/access-denied.ts';
import type { RequestOrigin } from '../../protocol/call.ts';
import { UserError } from '../../system/error-text.ts';
import { adminRoutes, errorHandler, type AdminRequester } from '../admin/api.ts';
import { communityRoutes } from '../admin/community/routes.ts';
import { consolePage } from '../admin/console-support/page.ts';
import { openApi } from '../admin/openapi.ts';
import type { ServingProcess } from '../admin/operations/operation.ts';
import type { Authenticator } from '../identity/authenticator.ts';
import { BrowserSignIn } from '../identity/browser-sign-in.ts';
import { OIDC_CALLBACK_PATH } from '../identity/oidc.ts';
import { type Principal, readOnlyRefusal } from '../identity/principal.ts';
import { SIGN_IN_PAGES, signInSteps } from '../sign-ins/pages.ts';
import type { Parts } from './parts.ts';

/** The authenticated principal of a request to /api or /metrics. */
export function principalOf(response: Response): Principal {
  return response.locals.principal as Principal;
}

function originOf(response: Response): RequestOrigin {
  return response.locals.origin as RequestOrigin;
}

function teamsIn(given: unknown, { hasTeam }: Parts['admin']): string[] {
  const named = teamName.array().parse(
    [given]
      .flat()
      .filter((one) => typeof one === 'string')
      .join()
      .split(',')
      .filter(Boolean),
  );
  const unknown = named.find((team) => !hasTeam(team));
  if (unknown !== undefined) throw new UserError(`There is no team "${unknown}", since it has no policy file.`);
  return [...new Set(named)].toSorted();
}

/** A request must not make the gateway read a folder of its choice, so the workspace must already be in use. */
function workspaceIn(given: unknown, { callerContexts }: Parts['admin']): string {
  const workspace = callerContexts.workspaces.find((known) => known === given);
  if (workspace === undefined) throw new UserError('No editor is connected from that workspace now.');
  return workspace;
}

/**
 * An operator may ask for the answer that a member of other teams would get, or for that of another workspace. Nobody
 * else can choose either.
 */
function requesterOf(admin: Parts['admin'], { query }: Request, response: Response): AdminRequester {
  const { caller, isOperator, isReadOnly, grant } = principalOf(response);
  const rights = { isOperator, isReadOnly, grant, origin: originOf(response) };
  if (!grant) throw new AccessDenied(403, "This is for operators. The editors' token can only call tools.");
  if (query.team === undefined && query.workspace === undefined) return { caller, ...rights };
  if (!isOperator)
    throw new AccessDenied(
      403,
      'Your teams come from your token, and only an operator can name others, or a workspace.',
    );
  const chosen =
    query.team === undefined
      ? { workspace: workspaceIn(query.workspace, admin) }
      : { teams: teamsIn(query.team, admin), workspace: undefined, isMember: true };
  return { caller: { ...caller, ...chosen, isPreview: true }, ...rights };
}

/** Every HTTP route but those of MCP itself: the admin API, metrics, the console and sign-ins. */
export function webApp(
  { admin, identity }: Parts,
  host: ServingProcess,
  authenticator: Authenticator,
  challenge: (request: IncomingMessage) => string,
): RequestListener {
  const app = express().disable('x-powered-by').disable('etag');
  const browser = new BrowserSignIn(identity, authenticator);
  app.use((_request, response, next) => {
    response.set({
      'cache-control': 'no-store',
      'x-content-type-options': 'nosniff',
      'referrer-policy': 'no-referrer',
    });
    next();
  });
  app.use(consolePage([OIDC_CALLBACK_PATH, ...SIGN_IN_PAGES]));
  app.use(browser.routes);
  app.use(signInSteps(admin.perUserSignIns, (request) => browser.principal(request)));

  app.use(['/api', '/metrics'], async (request, response, next) => {
    const { authorization } = request.headers;
    const known =
      authorization === undefined ? await browser.principal(request) : authenticator.recognise(authorization);
    const principal = known ?? (await authenticator.identify(request));
    const { grant } = principal;
    if (grant?.source === 'oidc' && grant.servers)
      throw new AccessDenied(403, "This token is for one server's endpoint.");
    principal.track(response);
    response.locals.principal = principal;
    response.locals.origin = authenticator.originOf(request, principal);
    next();
  });
  app.use('/metrics', (_request, response, next) => {
    const { isOperator, isReadOnly } = principalOf(response);
    if (!isOperator && !isReadOnly)
      throw new AccessDenied(403, 'This is for operators. `gateway token create --read-only` makes a token for it.');
    next();
  });

  app.get('/metrics', async (_request, response) =>
    (await import('../admin/metrics/scrape.ts')).sendMetrics(admin, response),
  );
  app.get('/api/openapi.json', (request, response) => {
    requesterOf(admin, request, response);
    response.json(openApi());
  });
  app.use(
    '/api/v1',
    (_request, response, next) => next(principalOf(response).isReadOnly ? readOnlyRefusal() : undefined),
    communityRoutes(admin, (response) => ({
      callerContext: principalOf(response).callerContext,
      origin: originOf(response),
    })),
  );
  app.use(
    '/api',
    adminRoutes(admin, host, (request, response) => requesterOf(admin, request, response)),
  );

  app.use((_request, response) => void response.status(404).json({ error: 'Nothing is here.' }));
  app.use(errorHandler(admin, challenge));
  return app;
}
