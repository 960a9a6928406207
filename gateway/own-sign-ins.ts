import { setTimeout as sleep } from 'node:timers/promises';
import type { Caller } from '../config/load.ts';
import { accountOf } from '../connectors/oauth/records.ts';
import type { RemoteServer } from '../connectors/oauth/sign-ins.ts';
import type { Placement } from '../connectors/pool.ts';
import type { Cancellation } from '../protocol/cancellation.ts';
import { UserError } from '../system/error-text.ts';
import { within } from '../system/waiting.ts';
import { type Authorization, remoteOf } from './authorizations.ts';
import { mayUse } from './catalog/visibility.ts';
import type { Gateway } from './gateway.ts';
import { Denied } from './identity/principal.ts';
import type { Profile } from './profiles.ts';

/** Each user's own sign-in to a `perUser` server. Nothing of one is held in memory, since any replica may get its next step. */

/** Whoever a request has shown itself to be. */
export interface Asker {
  caller: Caller;
  isOperator: boolean;
}

const POLL_EVERY = 250;
/** Less than a proxy gives a silent request. */
const LONGEST_WAIT = 20_000;
/** The person is told that they are signed in even if the server is slow to list its tools. */
const DISCOVERY_WAIT = 10_000;

export function isPerUser({ server: { target } }: Placement): boolean {
  return target.kind === 'remote' && target.oauth?.perUser === true;
}

/** Whoever is no member has the owner's sign-in, which only an operator may change. */
async function ownPlacements(profile: Profile, { caller, isOperator }: Asker): Promise<Placement[]> {
  if (!caller.isMember && !isOperator) return [];
  const view = profile.view();
  await view.stored();
  return view.placements.filter((placement) => isPerUser(placement) && mayUse(view, placement.server.name));
}

async function withOwn<T>(gateway: Gateway, asker: Asker, work: (own: Placement[]) => Promise<T>): Promise<T> {
  const profile = gateway.profiles.open(asker.caller);
  try {
    return await work(await ownPlacements(profile, asker));
  } finally {
    profile.release();
  }
}

/** The answer is the same for a server that is shared, hidden or absent. */
export function withOwnServer<T>(
  gateway: Gateway,
  asker: Asker,
  name: string,
  work: (placement: Placement, server: RemoteServer) => Promise<T>,
): Promise<T> {
  return withOwn(gateway, asker, async (own) => {
    const placement = own.find(({ server }) => server.name === name);
    if (placement) return work(placement, remoteOf(placement));
    throw new Denied(
      403,
      `You have no sign-in of your own to ${JSON.stringify(name.slice(0, 128))}. Only an operator can change one that is shared.`,
    );
  });
}

export function listSignIns(
  gateway: Gateway,
  asker: Asker,
): Promise<{ server: string; signedIn: boolean; url: string | null }[]> {
  const { signIns, vaultWatch } = gateway;
  return withOwn(gateway, asker, async (own) => {
    await vaultWatch.check();
    return own.map(remoteOf).map((server) => ({
      server: server.name,
      signedIn: signIns.has(server.target),
      url: signIns.link(server) ?? null,
    }));
  });
}

/** Resolves with the issuer's page. `user` is whom the link was made for, and is absent in the owner's. */
export async function startSignIn(
  gateway: Gateway,
  asker: Asker,
  name: string,
  user: string | undefined,
): Promise<string> {
  if (user !== (asker.caller.isMember ? asker.caller.user : undefined))
    throw new Denied(
      403,
      `This link is for someone else: this browser is signed in to the gateway as ${asker.caller.user}.`,
    );
  return withOwnServer(gateway, asker, name, (_placement, server) =>
    gateway.signIns.startPublic(server, gateway.limits.signInTimeout),
  );
}

/**
 * Resolves with the server's name. A flow is spent even if the wrong browser brings it back: its code is then for
 * someone else's account, and must not be of use to whoever began the flow and later learns that address.
 */
export async function finishSignIn(
  gateway: Gateway,
  asker: Asker | undefined,
  query: URLSearchParams,
): Promise<string> {
  const taken = await gateway.signIns.records.takePendingFlow(query.get('state') ?? '');
  if (!taken)
    throw new UserError(
      'This sign-in has expired, was already used, or was replaced by a newer one. Open its link again.',
    );
  const notYours = new Denied(
    403,
    'This browser is not signed in to the gateway as the user who began this sign-in, so nothing was stored.',
  );
  if (!asker) throw notYours;
  return withOwn(gateway, asker, async (own) => {
    const placement = own.find(
      (one) => one.server.name === taken.flow.server && accountOf(remoteOf(one).target) === taken.account,
    );
    if (!placement) throw notYours;
    await gateway.signIns.finishPublic(remoteOf(placement), taken.flow, query);
    gateway.log.info({ server: placement.server.name, user: asker.caller.user }, 'Signed in.');
    await within(DISCOVERY_WAIT, gateway.authorizations.signedIn(placement));
    return placement.server.name;
  });
}

/** Begins the id that a command waits on. The id is no secret: it is always about the account of whoever presents it. */
const AWAITED = 'own:';

export function isOwnAuthorization(id: string): boolean {
  return id.startsWith(AWAITED);
}

async function signInId({ signIns }: Gateway, { target }: RemoteServer): Promise<string> {
  return (await signIns.records.signIn(accountOf(target)).catch(() => undefined))?.id ?? '';
}

export function beginOwn(gateway: Gateway, asker: Asker, name: string): Promise<Authorization> {
  return withOwnServer(gateway, asker, name, async (_placement, server) => {
    const url = gateway.signIns.link(server);
    if (!url) throw new UserError('A member signs in through the gateway, so it must be running with `gateway serve`.');
    const until = Date.now() + gateway.limits.signInTimeout;
    const id =
      AWAITED + new URLSearchParams({ name, before: await signInId(gateway, server), until: String(until) }).toString();
    return { id, url, userCode: null, expiresAt: new Date(until).toISOString(), isOwn: true };
  });
}

/** Resolves when there is a new sign-in, or after a while with `isPending`. */
export async function awaitOwn(
  gateway: Gateway,
  asker: Asker,
  id: string,
  cancellation: Cancellation,
): Promise<{ isPending: boolean }> {
  const given = new URLSearchParams(id.slice(AWAITED.length));
  const [name, before, until] = [given.get('name') ?? '', given.get('before'), Number(given.get('until')) || 0];
  return withOwnServer(gateway, asker, name, async (placement, server) => {
    for (const end = Date.now() + LONGEST_WAIT; Date.now() < end && !cancellation.reason; await sleep(POLL_EVERY)) {
      const current = await signInId(gateway, server);
      if (current && current !== before) {
        await gateway.vaultWatch.check();
        gateway.pool.history(placement).forgive();
        await within(DISCOVERY_WAIT, gateway.catalogs.probe(placement));
        return { isPending: false };
      }
      if (Date.now() > until) throw new UserError('Nobody signed in in time. The link still works.');
      if (gateway.dispatcher.isDraining) break;
    }
    return { isPending: true };
  });
}
