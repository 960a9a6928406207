import express, { type NextFunction, type Request, type Response, type Router } from 'express';
import type { Config } from '../../../config/load.ts';
import type { ServerEntry } from '../../../config/servers-schema.ts';
import type { RequestOrigin } from '../../../protocol/call.ts';
import { Cancellation } from '../../../protocol/cancellation.ts';
import { UserError } from '../../../system/error-text.ts';
import type { Log } from '../../../system/log.ts';
import type { Secrets } from '../../../system/secrets.ts';
import type { CallerContext } from '../../catalog/caller-contexts.ts';
import { callTool, type OwnCallServices } from '../own-call.ts';
import { bodyOf, RestError } from './answers.ts';
import { type RestRoute, REST_ROUTES } from './endpoints.ts';

export interface CommunityServices extends OwnCallServices {
  secrets: Secrets;
  log: Log;
}

/** Enough for the longest name and description, with every character escaped. */
const MAX_BODY_BYTES = 65_536;

/**
 * Prefers a usable entry named "community", then any usable one. With only unusable entries, the pipeline reports why.
 */
function entryName({ configuredServers }: Config): string {
  const entries = [...configuredServers].filter(
    ([, configured]) => (configured.written.written as ServerEntry).builtin === 'community',
  );
  const usable = entries.filter(([, { server }]) => server);
  const [server] = usable.find(([name]) => name === 'community') ?? usable[0] ?? entries[0] ?? [];
  if (server === undefined) {
    throw new RestError({
      code: 'NOT_CONFIGURED',
      message:
        'This gateway has no community. An operator adds "community": { "builtin": "community" } to servers.json.',
    });
  }
  return server;
}

/** A body is passed on as text, so that it goes through the same checks as any client's message. */
function argumentsOf({ method, parameter }: RestRoute, request: Request): string {
  if (method === 'post') {
    if (typeof request.body === 'string') return request.body;
    throw new RestError({ code: 'INVALID_INPUT', message: 'Send a JSON object, as application/json.' }, 415);
  }
  const { limit, cursor, pending } = request.query;
  return JSON.stringify({
    ...(parameter && { [parameter.argument]: request.params[parameter.name] }),
    limit: typeof limit === 'string' && /^\d+$/.test(limit) ? Number(limit) : limit || undefined,
    cursor,
    pending: pending === 'true' || pending === 'false' ? pending === 'true' : pending,
  });
}

function asRestError(services: CommunityServices, error: unknown): RestError {
  if (error instanceof RestError) return error;
  // Express sets a status on the error for a path or a body that it cannot parse.
  const status = error instanceof UserError ? 400 : ((error as { status?: number }).status ?? 500);
  if (status < 500) {
    const message = status === 413 ? `The body may have up to ${MAX_BODY_BYTES} bytes.` : (error as Error).message;
    return new RestError({ code: 'INVALID_INPUT', message: services.secrets.redact(message) }, status);
  }
  services.log.error({ err: error }, 'A community request failed.');
  return new RestError({ code: 'INTERNAL', message: 'The gateway failed. `gateway logs` has the cause.' });
}

/**
 * The community's REST routes, to be mounted at /api/v1 behind authentication. Each is one `tools/call` by the caller,
 * so policy and audit apply as they do to the tool.
 */
export function communityRoutes(
  services: CommunityServices,
  senderOf: (response: Response) => { callerContext: CallerContext; origin: RequestOrigin },
): Router {
  const router = express.Router();
  const readBody = express.text({ type: 'application/json', limit: MAX_BODY_BYTES });

  for (const endpoint of REST_ROUTES) {
    router[endpoint.method](endpoint.path, readBody, async (request, response) => {
      const { callerContext, origin } = senderOf(response);
      const cancellation = new Cancellation();
      response.on('close', () => response.writableEnded || cancellation.cancel());
      const view = callerContext.view(entryName(callerContext.snapshot.config));
      const args = argumentsOf(endpoint, request);
      const body = bodyOf(
        await callTool({ services, cancellation, origin }, view, endpoint.tool, args, 'community REST'),
      );
      if (endpoint.status === 201)
        response.location(`${request.baseUrl}${endpoint.path}/${(JSON.parse(body) as { name: string }).name}`);
      response.status(endpoint.status).type('json').send(body);
    });
  }

  router.use((error: unknown, _request: Request, response: Response, _next: NextFunction) => {
    const { status, detail } = asRestError(services, error);
    if (typeof detail.retryAfterMs === 'number')
      response.set('retry-after', String(Math.ceil(detail.retryAfterMs / 1000)));
    response.status(status).json({ detail });
  });
  return router;
}
