import { createInterface } from 'node:readline';
import { openBrowser } from '../../system/browser.ts';
import { errorText } from '../../system/error-text.ts';
import type { Admin } from '../admin/client.ts';
import { withAdmin } from './admin-access.ts';
import type { CommonOptions } from './context.ts';
import { isInteractive, print, printJson, say, untilInterrupted } from './terminal.ts';

const PASTE = 'If the browser is on another machine, it ends on a page that does not load. Paste that address here.';

function acceptPasted(admin: Admin, id: string): () => void {
  // A terminal's own line editing stops at 1,024 bytes on macOS, and some addresses are longer.
  const lines = createInterface({
    input: process.stdin,
    output: isInteractive() ? process.stderr : undefined,
    prompt: '',
  });
  lines.on('SIGINT', () => process.emit('SIGINT'));
  lines.on('line', (address) => {
    if (address.trim()) admin.run('pasteRedirect', { id, address }).catch((error: unknown) => say(errorText(error)));
  });
  return () => lines.close();
}

async function untilSignedIn(admin: Admin, id: string): Promise<void> {
  while ((await admin.run('awaitSignIn', { id }))?.isPending);
}

type SignInOptions = CommonOptions & { browser: boolean; device?: boolean };

/** Leads the person through a sign-in. Resolves with false if they interrupt it. */
export async function signIn(admin: Admin, server: string, options: SignInOptions): Promise<boolean> {
  const { id, url, userCode, expiresAt, isOwn } = await admin.run('authorize', {
    server,
    way: options.device ? 'device' : 'browser',
  });
  const signedIn = untilSignedIn(admin, id);
  const interrupted = new Promise<'interrupted'>((resolve) =>
    untilInterrupted().addEventListener('abort', () => resolve('interrupted')),
  );
  let stopReading: (() => void) | undefined;
  if (url && isOwn) {
    say(`Open this link on any device to sign in to ${server}. The gateway first asks that browser who you are.`);
    print(options.json ? JSON.stringify({ server, url, userCode, expiresAt }) : url);
    if (options.browser && !options.device) void openBrowser(url, process.env);
  } else if (url) {
    const minutes = Math.max(1, Math.round((Date.parse(expiresAt) - Date.now()) / 60_000));
    say(
      `Open this link to sign in to ${server}. It works once, within ${minutes} ${minutes === 1 ? 'minute' : 'minutes'}.`,
    );
    print(options.json ? JSON.stringify({ server, url, userCode, expiresAt }) : url);
    if (userCode) say(`The code is ${userCode}`);
    else if (!options.browser) say(PASTE);
    else void openBrowser(url, process.env).then((opened) => opened || say(`No browser opened. ${PASTE}`));
    if (!userCode) stopReading = acceptPasted(admin, id);
  }
  return (await Promise.race([signedIn, interrupted]).finally(stopReading)) !== 'interrupted';
}

export function authorize(server: string, options: SignInOptions): Promise<number> {
  return withAdmin(options, async (admin) => {
    if (!(await signIn(admin, server, options))) return 1;

    const status = (await admin.run('status', {})).servers.find(({ name }) => name === server);
    const works = status?.state !== 'failed' && status?.state !== 'needs-auth';
    if (options.json)
      print(JSON.stringify({ server, signedIn: true, tools: status?.tools, error: works ? null : status.lastError }));
    say(
      works
        ? `Signed in to ${server}, which has ${status?.tools} ${status?.tools === 1 ? 'tool' : 'tools'}.`
        : `Signed in, but the server does not work yet. ${status.lastError}`,
    );
    return works ? 0 : 1;
  });
}

export async function logout(server: string, options: CommonOptions): Promise<void> {
  const outcome = await withAdmin(options, (admin) => admin.run('logout', { server }));
  if (options.json) printJson({ server, ...outcome });
  if (!outcome.wasSignedIn) return say(`You were not signed in to ${server}.`);
  const unrevoked = `${outcome.error ?? 'Its issuer has no way to revoke them.'} You can withdraw the access in your account there.`;
  say(
    `Signed out of ${server}. Its tokens are ${outcome.revoked ? 'revoked and forgotten.' : `forgotten, but not revoked. ${unrevoked}`}`,
  );
}
