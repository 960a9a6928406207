import { ApiError, type ApiRequest, send } from '../api/request.ts';
import { replaceAddress } from './route.ts';
import { Shared, useShared } from './shared.ts';
import { chooseWorkspace } from './workspace.ts';

export interface Person {
  user: string;
  teams: string[];
  operator: boolean;
  /** Proves the session. Only pages of this origin can read it. */
  key: string;
}

interface Session {
  person?: Person;
  /** Whether an identity provider can sign a person in. */
  oidc?: boolean | undefined;
  /** Why the last attempt failed. */
  problem?: string | undefined;
}

/** What this browser keeps while it is at the identity provider, with the URL to return to. */
interface PendingSignIn {
  departure: object;
  next: string;
}

const PATH = '/console/session';
const PROVIDER_PATH = '/console/oidc';

/** Names in `localStorage`, which all tabs of this origin share. */
const STORED_KEY = 'gateway-session';
const STORED_PENDING_SIGN_IN = 'gateway-provider-trip';
const STORED_PLACE = 'gateway-wanted-place';

/** How long a person may take to get a sign-in link, and still arrive at the place that they asked for. */
const PLACE_LIFETIME_MS = 10 * 60_000;

/** Absent until the gateway has been asked. */
export const session = new Shared<Session | undefined>(undefined);

export function usePerson(): Person {
  return useShared(session)?.person as Person;
}

function storedKey(): string {
  return localStorage.getItem(STORED_KEY) ?? '';
}

/** The link from `gateway console` names no place and opens in another tab, so the sign-in page leaves its own here. */
export function keepPlace(): void {
  if (location.hash.startsWith('#/'))
    localStorage.setItem(STORED_PLACE, JSON.stringify({ hash: location.hash, until: Date.now() + PLACE_LIFETIME_MS }));
}

function keptPlace(): string {
  const kept = JSON.parse(localStorage.getItem(STORED_PLACE) ?? 'null') as { hash: string; until: number } | null;
  return kept && kept.until > Date.now() ? kept.hash : '';
}

function enter(person: Person): void {
  localStorage.removeItem(STORED_PLACE);
  if (person.key !== session.value?.person?.key) session.set({ person });
}

/** Asks again if another tab replaces the key while the request is in flight. */
export async function readSession(problem = session.value?.problem): Promise<void> {
  const key = storedKey();
  try {
    const person = await send<Omit<Person, 'key'>>({ method: 'GET', path: PATH }, key);
    if (key !== storedKey()) return await readSession(problem);
    enter({ ...person, key });
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    if (key !== storedKey()) return readSession(problem);
    if (error.status === 401) session.set({ oidc: error.body.oidc, problem });
    else if (!session.value) session.set({ problem: error.message });
  }
}

/** The gateway ends the session that this one replaces. */
export async function signIn(
  proof: { link: string } | { token: string } | { query: string; departure: object },
): Promise<void> {
  try {
    const person = await send<Person>({ method: 'POST', path: PATH, body: proof }, storedKey());
    localStorage.setItem(STORED_KEY, person.key);
    enter(person);
  } catch (error) {
    await readSession((error as Error).message);
  }
}

export async function leaveForProvider(): Promise<void> {
  const { url, departure } = await send<{ url: string; departure: object }>({ method: 'POST', path: PROVIDER_PATH });
  localStorage.setItem(
    STORED_PENDING_SIGN_IN,
    JSON.stringify({ departure, next: location.href } satisfies PendingSignIn),
  );
  location.assign(url);
}

export async function signOut(): Promise<void> {
  await send({ method: 'DELETE', path: PATH }, storedKey());
  localStorage.removeItem(STORED_KEY);
  chooseWorkspace(undefined);
  sessionStorage.clear();
  replaceAddress('/console');
  session.set({});
  await readSession();
}

/** A sign-in in another tab replaces the key. The same user's request is then sent again. */
export async function sendSignedIn<Answer>(request: ApiRequest): Promise<Answer> {
  const before = session.value?.person;
  try {
    return await send<Answer>(request, before?.key);
  } catch (error) {
    if (!(error instanceof ApiError) || (error.status !== 401 && error.status !== 403)) throw error;
    await readSession();
    const now = session.value?.person;
    if (!now || now.user !== before?.user || now.key === before.key) throw error;
    return send<Answer>(request, now.key);
  }
}

/** Returns whether the URL had a sign-in link. The secret is removed from the URL before it is sent. */
function redeemLink(): boolean {
  const link = /^#link=(.+)/.exec(location.hash)?.[1];
  if (link === undefined) return false;
  replaceAddress(location.pathname + location.search + keptPlace());
  void signIn({ link });
  return true;
}

/** Returns whether the identity provider has just sent the browser back. */
function redeemProviderAnswer(): boolean {
  if (!location.pathname.startsWith(PROVIDER_PATH)) return false;
  const query = location.search;
  const pending = JSON.parse(localStorage.getItem(STORED_PENDING_SIGN_IN) ?? 'null') as PendingSignIn | null;
  localStorage.removeItem(STORED_PENDING_SIGN_IN);
  replaceAddress(pending?.next ?? '/console');
  if (pending) void signIn({ query, departure: pending.departure });
  else void readSession('That sign-in did not begin in this browser. Try again.');
  return true;
}

export function followSession(): void {
  if (!redeemProviderAnswer() && !redeemLink()) void readSession();
  addEventListener('hashchange', redeemLink);
  // `gateway console` signs in through another tab. This tab should then continue when the person returns to it.
  const onReturn = (): void => void (document.hidden || session.value === undefined || readSession());
  document.addEventListener('visibilitychange', onReturn);
  addEventListener('focus', onReturn);
}
