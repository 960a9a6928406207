/** The promises of docs/reference/reliability.md. Each check takes the record of a run and returns its violations. */

/** With these outcomes the caller is told that nothing ran. */
const REFUSALS = new Set(['POLICY_REJECTED', 'APPROVAL_REQUIRED', 'APPROVAL_DECLINED', 'HTTP 401', 'HTTP 404']);
const AUDITED = { ok: 'ok', POLICY_REJECTED: 'refused', APPROVAL_REQUIRED: 'refused', APPROVAL_DECLINED: 'refused' };
const WRITING_KINDS = new Set(['approved', 'confirmed', 'declined', 'question']);
export const INPUT_TIMEOUT_MS = 10_000;
const MIB = 2 ** 20;

export const emptyRecord = () => ({
  // What the clients and the faults saw.
  calls: [],
  strays: [],
  faults: [],
  gates: [],
  approvals: [],
  tokens: [],
  troubles: [],
  // What evidence.js finds afterwards.
  ledger: [],
  audit: [],
  issues: [],
  storedApprovals: [],
  integrity: 'ok',
  unhandled: [],
  surplus: [],
  survivors: [],
});

function grouped(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (groups.has(key)) groups.get(key).push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

const byNonce = (items) => grouped(items, ({ nonce }) => nonce);
const shown = ({ nonce, kind, server, outcome, said, sent }) =>
  `${nonce} (${kind}, ${server}, sent at ${sent}): ${outcome}${said ? `, "${said}"` : ''}`;
const isWithin = ({ sent, ended }, { start, end }) => sent > start && ended < end;

/**
 * Whether a call may fail because the store cannot be written. Colony has its own errors, and renewing a token is a
 * write.
 */
function lacksStore({ kind, server, outcome }) {
  if (server === 'signed-in' || server === 'colony') return true;
  return WRITING_KINDS.has(kind) && outcome === 'STORE_UNAVAILABLE';
}

/** The gateway refuses every request while it can write neither to the store nor to the audit log's spool. */
const isUnrecordable = ({ said }) => said?.startsWith('The audit log cannot be written') === true;

/** Making a sandbox writes a file, so a confined server cannot start on a full disk. */
const lacksSandbox = ({ said = '' }) => /cannot start in its sandbox\. EFBIG/.test(said);

function isExcused(call, { excuses, start, end }) {
  const { all, servers, clients, store, spool } = excuses;
  const isTouched =
    all ||
    servers?.includes(call.server) ||
    clients?.includes(call.client) ||
    (store && lacksStore(call)) ||
    (spool && (isUnrecordable(call) || lacksSandbox(call)));
  return isTouched && call.sent <= end && call.ended >= start;
}

/** Treats the rounds of one call as a single call that began with the first round. */
function wholeCalls(calls) {
  const began = new Map(calls.filter(({ outcome }) => outcome === 'input-required').map((c) => [c.nonce, c.sent]));
  return calls
    .filter(({ outcome }) => outcome !== 'input-required')
    .map((call) => ({ ...call, sent: began.get(call.nonce) ?? call.sent }));
}

export const CHECKS = {
  'one answer or a closed connection': ({ calls, faults }) =>
    calls
      .filter(
        (call) =>
          call.exchange.answers > 1 ||
          call.outcome === 'silence' ||
          (call.outcome === 'closed' &&
            !call.expected.includes('closed') &&
            !faults.some((fault) => (fault.excuses.all || fault.excuses.clients) && isExcused(call, fault))),
      )
      .map((call) => `${shown(call)}, with ${call.exchange.answers} answers`),

  'each answer reaches its own caller, whole': ({ calls, strays }) => [
    ...strays.map(({ client, text }) => `${client} was sent ${text}`),
    ...calls
      .filter(({ nonce, exchange, isIntact }) => !isIntact || exchange.heard.some((heard) => heard !== nonce))
      .map((call) => `${shown(call)}, which heard ${[...new Set(call.exchange.heard)].join()}`),
  ],

  'no call runs twice': ({ ledger, issues }) => [
    ...[...grouped(ledger, ({ nonce, round }) => `${nonce}, round ${round},`)]
      .filter(([, runs]) => runs.length > 1)
      .map(([call, runs]) => `${call} ran ${runs.length} times`),
    ...issues.filter((title, at) => issues.indexOf(title) !== at).map((title) => `${title} was filed again`),
  ],

  'a call runs where it was sent': ({ calls, ledger }) => {
    const runs = byNonce(ledger);
    const isRight = ({ nonce, server, tool, outcome }) =>
      runs.get(nonce)?.every((run) => run.server === server && run.tool === tool) ?? outcome !== 'ok';
    return calls.filter((call) => call.server !== 'colony' && !isRight(call)).map(shown);
  },

  'no refused call runs': ({ calls, ledger, approvals, gates, faults }) => {
    const [requests, approved] = [byNonce(calls), byNonce(approvals)];
    const isRefused = ({ nonce, tool, time }) => {
      const made = requests.get(nonce) ?? [];
      if (tool === 'forbidden' || made.some(({ kind }) => kind === 'declined')) return true;
      if (tool === 'guarded' && !approved.get(nonce)?.some(({ sent }) => sent <= time)) return true;
      return (
        made.length > 0 &&
        made.every((call) => REFUSALS.has(call.outcome) || (call.kind === 'plain' && isUnrecordable(call)))
      );
    };
    const isBarred = (call) =>
      (call.kind === 'gated' && gates.some((gate) => gate.outcome !== 'ok' && isWithin(call, gate))) ||
      faults.some(({ token }) => token?.client === call.client && call.sent > token.deadBy);
    return [
      ...ledger.filter(isRefused).map(({ nonce, server, tool }) => `${nonce} ran ${tool} at ${server}`),
      ...calls.filter((call) => call.outcome === 'ok' && isBarred(call)).map(shown),
    ];
  },

  'no healthy call fails, in a reload or in the fault of another': ({ calls, faults, gates }) => {
    const isRight = (call) => {
      const { outcome, server, kind, client, ended } = call;
      if (outcome === 'TIMEOUT' && server.endsWith('-hasty')) return ended - call.sent >= 1400;
      if (outcome === 'HTTP 401' && faults.some(({ token }) => token?.client === client && ended < token.goodUntil))
        return false;
      const isLetThrough = kind === 'gated' && gates.some((gate) => gate.outcome === 'ok' && isWithin(call, gate));
      return isLetThrough ? outcome === 'ok' : call.expected.includes(outcome);
    };
    return wholeCalls(calls)
      .filter((call) => !isRight(call) && !faults.some((fault) => isExcused(call, fault)))
      .map(shown);
  },

  'a locked store holds up only what writes to it': ({ faults }) =>
    faults
      .filter(({ name }) => name === 'lock the store')
      .filter(({ start, writeEnded, plainCallsEnded }) => writeEnded - start > 4000 && writeEnded <= plainCallsEnded)
      .map(({ start, plainCallsEnded }) => `Plain calls waited ${plainCallsEnded - start} ms, until a write gave up`),

  'no approval, token or Colony write is lost': ({ calls, approvals, storedApprovals, tokens, issues, integrity }) => {
    const states = new Map(storedApprovals.map(({ id, state }) => [id, state]));
    const isKept = ({ id, isAcknowledged }) =>
      isAcknowledged ? ['approved', 'used'].includes(states.get(id)) : states.has(id);
    return [
      ...approvals.filter((approval) => !isKept(approval)).map(({ id }) => `Approval ${id} is ${states.get(id)}`),
      ...tokens
        .filter(({ works, isRevoked = false }) => works === isRevoked)
        .map(({ user, works }) => `A token of ${user} ${works ? 'works, though revoked' : 'does not work'}`),
      ...calls
        .filter(({ kind, outcome, nonce }) => kind === 'colony' && outcome === 'ok' && !issues.includes(nonce))
        .map(shown),
      ...(integrity === 'ok' ? [] : [`The store is damaged: ${integrity}`]),
    ];
  },

  'every call is audited once, under its user': ({ calls, audit, faults }) => {
    const rows = byNonce(audit);
    const isAtRisk = ({ sent, ended }) =>
      faults.some(({ auditedUntil, killed }) => ended > auditedUntil && sent <= killed);
    // A call whose connection was dropped goes on in the gateway, until its question to the client times out.
    const unheard = ({ sent, ended }) => ({ sent, ended: ended + INPUT_TIMEOUT_MS });
    // While the config is broken no arguments are recorded, so a call of that time claims a row that has no nonce.
    const nameless = rows.get(null) ?? [];
    const mayBeNameless = ({ sent, ended }) =>
      faults.some(({ hidesArguments, start, end }) => hidesArguments && ended >= start && sent <= end);
    const claim = ({ user }, outcome) => {
      const at = nameless.findIndex((row) => row.user === user && row.outcome === outcome);
      return at >= 0 && nameless.splice(at, 1).length === 1;
    };
    return [...byNonce(calls)].flatMap(([nonce, made]) => {
      const own = rows.get(nonce) ?? [];
      const count = (outcome) => own.filter((row) => row.outcome === outcome).length;
      const due = (outcome) => made.filter((call) => AUDITED[call.outcome] === outcome && !isAtRisk(call)).length;
      const wasCutShort = made.some((call) => isAtRisk(call.outcome === 'closed' ? unheard(call) : call));
      const isRight =
        (count('unknown') === 0 || wasCutShort) &&
        (made[0].kind !== 'lasting' || own.map(({ outcome }) => outcome).join() === 'unknown') &&
        own.every(({ user }) => user === made[0].user) &&
        count('ok') <= 1 &&
        ['ok', 'refused'].every((outcome) =>
          Array.from({ length: due(outcome) - count(outcome) }).every(
            () => made.some(mayBeNameless) && claim(made[0], outcome),
          ),
        );
      return isRight ? [] : `${shown(made.at(-1))}, has the rows ${JSON.stringify(own)}`;
    });
  },

  'no process is left': ({ surplus, survivors }) => [
    ...surplus.map((process) => `Beside the gateway: ${process}`),
    ...survivors.map((process) => `After the gateway: ${process}`),
  ],

  'the gateway lives on, and recovers': ({ calls, troubles, faults, unhandled }) => [
    ...troubles,
    ...calls.filter(({ said }) => said?.startsWith('The gateway failed')).map(shown),
    ...faults.filter(({ ending = 'SIGKILL' }) => ending !== 'SIGKILL').map(({ ending }) => `It ended with ${ending}`),
    ...unhandled,
  ],
};

/** A run proves nothing about a fault that it never had, or a call that never went as it should. */
export function neverHappened({ calls, faults }, wanted) {
  const good = calls.filter(({ outcome, expected }) => outcome === expected[0] || outcome === 'ok');
  const seen = new Set([
    ...faults.filter(({ end }) => end < Infinity).map(({ name }) => name),
    ...good.filter(({ kind, outcome }) => kind !== 'cancelled' || outcome !== 'ok').map(({ kind }) => kind),
    ...good.filter(({ outcome }) => outcome === 'ok').map(({ client, server }) => `${client} to ${server}`),
    ...calls.map(({ outcome }) => outcome),
  ]);
  return wanted.filter((thing) => !seen.has(thing));
}

/**
 * How much more the last third of a run may use than the first. A leak of 8 bytes a call exceeds the heap's limit
 * within a million calls.
 */
export const ALLOWED_GROWTH = { heap: 4 * MIB, rss: 64 * MIB, descriptors: 8 };

/** Compares the minimum of each third, because calls in flight can only add to a sample. */
export function growthOf(samples) {
  const third = Math.floor(samples.length / 3);
  const least = (part, measure) => Math.min(...part.map((sample) => sample[measure]));
  return Object.entries(ALLOWED_GROWTH).map(([measure, allowed]) => {
    const [from, to] = [least(samples.slice(0, third), measure), least(samples.slice(-third), measure)];
    return { measure, from, to, isFlat: to - from <= allowed };
  });
}

export function violationsOf(record) {
  return Object.entries(CHECKS).flatMap(([promise, check]) => check(record).map((breach) => ({ promise, breach })));
}
