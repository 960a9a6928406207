import { type Request, type Response, Router } from 'express';
import { CALLBACK_PATH, SIGN_IN_PATH } from '../../connectors/oauth/sign-ins.ts';
import { errorText, UserError } from '../../system/error-text.ts';
import type { Gateway } from '../gateway.ts';
import { Denied } from '../identity/principal.ts';
import { type Asker, finishSignIn, startSignIn } from '../own-sign-ins.ts';

/** The pages are plain text, so nothing that an issuer wrote can become markup. */
function answer(response: Response, status: number, text: string): void {
  response.status(status).type('text/plain').send(`${text}\n`);
}

function queryOf({ originalUrl }: Request): URLSearchParams {
  return new URLSearchParams(originalUrl.replace(/^[^?]*/, ''));
}

/** The two stops of a browser that signs in to a `perUser` server. At both, its cookie must show who it is. */
export function signInPages(gateway: Gateway, principal: (request: Request) => Promise<Asker | undefined>): Router {
  const page =
    (show: (request: Request, response: Response) => Promise<void>) => async (request: Request, response: Response) => {
      // Express hands HEAD to these routes too, which must neither begin nor spend a flow.
      if (request.method !== 'GET') return answer(response.set('allow', 'GET'), 405, 'Open this in a browser.');
      return show(request, response).catch((error: unknown) => {
        if (!(error instanceof UserError || error instanceof Denied)) throw error;
        answer(
          response,
          error instanceof Denied ? error.status : 400,
          `Signing in failed. ${gateway.secrets.redact(errorText(error))}`,
        );
      });
    };
  return Router()
    .get(
      `${SIGN_IN_PATH}/:server`,
      page(async (request, response) => {
        const asker = await principal(request);
        if (!asker)
          return response.redirect(303, `${gateway.publicUrl}/console?next=${encodeURIComponent(request.originalUrl)}`);
        const user = queryOf(request).get('user') ?? undefined;
        response.redirect(303, await startSignIn(gateway, asker, String(request.params.server), user));
      }),
    )
    .get(
      CALLBACK_PATH,
      page(async (request, response) => {
        const asker = await principal(request);
        const server = await finishSignIn(gateway, asker, queryOf(request));
        answer(
          response,
          200,
          `You are signed in to ${server}, for the gateway's user ${asker?.caller.user}. You can close this tab.`,
        );
      }),
    );
}
