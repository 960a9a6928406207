import { Fault, type Request, send } from '../api/request.ts';
import { replaceAddress } from './route.ts';
import { Shared, useShared } from './shared.ts';

export interface Person {
  user: string;
  teams: string[];
  operator: boolean;
  csrf: string;
}

interface Session {
  person?: Person;
  /** Whether an identity provider can sign a person in. */
  oidc?: boolean | undefined;
  /** Why the last attempt failed. */
  fault?: string | undefined;
}

const PATH = '/console/session';

/** The address has only a code, since anyone can write a link to this page. */
const PROVIDER_FAULTS = new Map([
  ['refused', 'Your identity provider knows you, but this gateway does not let you in. Ask an operator.'],
  ['unavailable', 'The identity provider cannot be reached. Try again, or use a token.'],
  ['failed', 'Signing in did not finish. Try again.'],
]);

/** Absent until the gateway has been asked. */
export const session = new Shared<Session | undefined>(undefined);

export function usePerson(): Person {
  return useShared(session)?.person as Person;
}

/** Where the gateway asked the browser to go once it is signed in, if that is a place of its own. */
export function nextAddress(): URL | undefined {
  const next = new URLSearchParams(location.search).get('next');
  const url = next && URL.canParse(next, location.origin) ? new URL(next, location.origin) : undefined;
  return url?.origin === location.origin && url.protocol === location.protocol ? url : undefined;
}

function enter(person: Person): void {
  const next = nextAddress();
  if (next) return location.replace(next);
  if (location.search) replaceAddress(location.pathname + location.hash);
  if (person.csrf !== session.value?.person?.csrf) session.set({ person });
}

export async function readSession(fault = session.value?.fault): Promise<void> {
  try {
    enter(await send<Person>({ method: 'GET', path: PATH }));
  } catch (error) {
    if (!(error instanceof Fault)) throw error;
    if (error.status === 401) session.set({ oidc: error.body.oidc, fault });
    else if (!session.value) session.set({ fault: error.message });
  }
}

export async function signIn(proof: { link: string } | { token: string }): Promise<void> {
  try {
    enter(await send<Person>({ method: 'POST', path: PATH, body: proof }));
  } catch (error) {
    await readSession((error as Error).message);
  }
}

export async function signOut(): Promise<void> {
  await sendSignedIn({ method: 'DELETE', path: PATH });
  await readSession();
}

/** A sign-in in another tab replaces the cookie, and so the CSRF token. The same user's request is then sent again. */
export async function sendSignedIn<Answer>(request: Request): Promise<Answer> {
  const before = session.value?.person;
  try {
    return await send<Answer>(request, before?.csrf);
  } catch (error) {
    if (!(error instanceof Fault) || (error.status !== 401 && error.status !== 403)) throw error;
    await readSession();
    const now = session.value?.person;
    if (!now || now.user !== before?.user || now.csrf === before.csrf) throw error;
    return send<Answer>(request, now.csrf);
  }
}

/** Returns whether the address had a link. Its secret leaves the address before it is sent. */
function redeemLink(): boolean {
  const link = /^#link=(.+)/.exec(location.hash)?.[1];
  if (link === undefined) return false;
  replaceAddress(location.pathname + location.search);
  void signIn({ link });
  return true;
}

export function followSession(): void {
  if (!redeemLink()) void readSession(PROVIDER_FAULTS.get(new URLSearchParams(location.search).get('error') ?? ''));
  addEventListener('hashchange', redeemLink);
  // `gateway console` opens another tab, and the one that a refusal linked to should then go on.
  const onReturn = (): void => void (document.hidden || session.value === undefined || readSession());
  document.addEventListener('visibilitychange', onReturn);
  addEventListener('focus', onReturn);
}
