import { join } from 'node:path';
import fc from 'fast-check';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { DEFAULT_SETTINGS } from '../../../config/servers-schema.ts';
import { Approvals } from '../../../gateway/approvals/approvals.ts';
import { Inbox } from '../../../gateway/approvals/inbox.ts';
import { APPROVAL_TABLES } from '../../../gateway/approvals/schema.ts';
import { ApprovalTable } from '../../../gateway/approvals/table.ts';
import { Cancellation } from '../../../protocol/cancellation.ts';
import { Json } from '../../../protocol/json.ts';
import { Store } from '../../../store/store.ts';
import { Secrets } from '../../../system/secrets.ts';
import { database, hasPostgres } from '../../support/postgres.ts';
import { sandbox } from '../../support/sandbox.ts';

/** The real approvals and store, against a plain statement of what each answer means. */

const MINUTE = 60_000;
const [NO_LASTS, APPROVAL_LASTS] = [10 * MINUTE, 60 * MINUTE];
const CALLS = ['A', 'B'];

class Model {
  hasAlways = false;
  /** For each call, when its pending approval, unused approval, rejection and "no" in the form run out. */
  calls = Object.fromEntries(CALLS.map((name) => [name, { pending: 0, approved: 0, rejected: 0, saidNo: 0 }]));

  has(name, state) {
    return this.calls[name][state] > Date.now();
  }

  /** "Always" ends the wait of every other call, unless that call has had a "no". */
  remember() {
    this.hasAlways = true;
    for (const name of CALLS)
      if (!this.has(name, 'saidNo') && !this.has(name, 'rejected')) this.calls[name].pending = 0;
  }

  /** `choice` is what the person would pick in the editor's form, if there is one. */
  retry(name, choice) {
    const call = this.calls[name];
    if (this.has(name, 'rejected')) return 'declined';
    if (this.has(name, 'approved')) return ((call.approved = 0), 'runs');
    if (this.hasAlways && !this.has(name, 'saidNo')) return ((call.pending = 0), 'runs');
    if (!choice) {
      if (!this.has(name, 'pending')) call.pending = Date.now() + APPROVAL_LASTS;
      return 'waits';
    }
    Object.assign(call, { pending: 0, saidNo: choice === 'no' ? Date.now() + NO_LASTS : 0 });
    if (choice === 'always') this.remember();
    return choice === 'no' ? 'asked, declined' : 'asked, runs';
  }

  /** Returns whether there was anything to settle. */
  settle(name, action) {
    if (!this.has(name, 'pending') && !(action === 'reject' && this.has(name, 'approved'))) return false;
    const changes = {
      once: { approved: Date.now() + APPROVAL_LASTS, saidNo: 0 },
      always: { saidNo: 0 },
      reject: { approved: 0, rejected: Date.now() + NO_LASTS },
    };
    Object.assign(this.calls[name], { pending: 0 }, changes[action]);
    if (action === 'always') this.remember();
    return true;
  }
}

function gatewayOn(store, user) {
  const table = new ApprovalTable(store);
  const limits = () => DEFAULT_SETTINGS.limits;
  const options = { table, limits, secrets: new Secrets(), isStopping: () => false, consoleUrl: async () => undefined };
  const [approvals, inbox] = [new Approvals(options), new Inbox(table, undefined, limits).of(user)];
  const ids = {};

  const obtain = (name, { capabilities, ask, inputResponses }) => {
    const params = Json.of({ name: 'deploy', arguments: { name }, inputResponses });
    const binding = { server: { name: 's', identity: 'one' } };
    return approvals.obtain({
      caller: { user },
      call: { method: 'tools/call', params, client: { capabilities }, cancellation: new Cancellation(), ask },
      target: { kind: 'call', name: 'deploy', binding, params, route: { definition: Json.EMPTY }, evaluator: {} },
      decision: { action: 'ask', basis: 'default', approver: 'caller' },
      askedAt: inputResponses && Date.now(),
    });
  };

  return {
    inbox,
    obtain,
    async retry(name, choice, era) {
      let asked = '';
      const answer = () => ((asked = 'asked, '), { action: 'accept', content: { decision: choice } });
      const capabilities = Json.of(choice ? { elicitation: {} } : {});
      try {
        const ask = era === 'legacy' ? async () => ({ result: Json.of(answer()) }) : undefined;
        const first = await obtain(name, { capabilities, ask });
        if (first.method) await obtain(name, { capabilities, inputResponses: { gateway_approval: answer() } });
        return `${asked}runs`;
      } catch (error) {
        if (error.code === 'APPROVAL_DECLINED') return `${asked}declined`;
        if (error.code !== 'APPROVAL_REQUIRED') throw error;
        ids[name] = error.details.approvalId;
        return 'waits';
      }
    },
    settle: (name, action) =>
      inbox
        .settle(ids[name] ?? 'none', {
          action: action === 'reject' ? action : 'approve',
          always: action === 'always',
          by: user,
        })
        .then(
          () => true,
          (error) => (/already|expired|no approval/.test(error.message) ? false : Promise.reject(error)),
        ),
    forget: () =>
      inbox.revoke('s').then(
        () => true,
        () => false,
      ),
  };
}

const name = fc.constantFrom(...CALLS);
const era = fc.constantFrom('legacy', 'modern');
const step = fc.oneof(
  { weight: 4, arbitrary: fc.tuple(fc.constant('retry'), name) },
  { weight: 2, arbitrary: fc.tuple(fc.constant('retry'), name, fc.constantFrom('once', 'always', 'no'), era) },
  { weight: 4, arbitrary: fc.tuple(fc.constant('settle'), name, fc.constantFrom('once', 'always', 'reject')) },
  { weight: 2, arbitrary: fc.constant(['forget']) },
  { weight: 1, arbitrary: fc.tuple(fc.constant('wait'), fc.constantFrom(4, 11, 61)) },
);
const REPORTED = [
  [
    ['retry', 'A'],
    ['settle', 'A', 'reject'],
    ['retry', 'B'],
    ['settle', 'B', 'always'],
    ['retry', 'A'],
  ],
  [
    ['retry', 'A', 'no', 'legacy'],
    ['retry', 'B', 'always', 'legacy'],
    ['retry', 'A'],
  ],
  [
    ['retry', 'A'],
    ['settle', 'A', 'once'],
    ['retry', 'B', 'always', 'modern'],
    ['retry', 'A'],
    ['forget'],
    ['retry', 'A'],
  ],
];

afterEach(() => vi.useRealTimers());

describe.for([
  ['sqlite', 150],
  ['postgres', 25],
])('on %s', ([engine, numRuns]) => {
  const run = test.skipIf(engine === 'postgres' && !hasPostgres);

  async function openStore() {
    const box = sandbox();
    const store = await (engine === 'sqlite'
      ? Store.open(join(box.home, 'gateway.db'), [APPROVAL_TABLES])
      : Store.connect(await database(), [APPROVAL_TABLES]));
    box.onClose(() => store.close());
    return store;
  }

  run('any sequence of answers, retries and waiting has the outcome that the model says', async () => {
    const store = await openStore();
    let users = 0;
    vi.useFakeTimers({ toFake: ['Date'] });
    await fc.assert(
      fc.asyncProperty(fc.array(step, { maxLength: 25, size: 'max' }), async (steps) => {
        const [model, gateway] = [new Model(), gatewayOn(store, `user-${users++}`)];
        for (const [kind, ...rest] of steps) {
          if (kind === 'wait') vi.setSystemTime(Date.now() + rest[0] * MINUTE);
          else if (kind !== 'forget') expect(await gateway[kind](...rest)).toBe(model[kind](...rest));
          else {
            expect(await gateway.forget()).toBe(model.hasAlways);
            model.hasAlways = false;
          }
          const waiting = (await gateway.inbox.pending()).map((approval) => approval.arguments.name);
          expect(waiting.toSorted((a, b) => a.localeCompare(b))).toEqual(
            CALLS.filter((call) => model.has(call, 'pending')),
          );
        }
      }),
      { seed: 16, numRuns, examples: REPORTED.map((steps) => [steps]) },
    );
  });

  run('an answer that comes while a form is open never overrides a no', async () => {
    const gateway = gatewayOn(await openStore(), 'person');
    const whileAsked = (name, meanwhile, decision) =>
      gateway.obtain(name, {
        capabilities: Json.of({ elicitation: {} }),
        ask: async () => (await meanwhile(), { result: Json.of({ action: 'accept', content: { decision } }) }),
      });
    await gateway.retry('A');
    await expect(whileAsked('A', () => gateway.settle('A', 'reject'), 'once')).rejects.toThrow('declined');

    await gateway.retry('B', 'always', 'modern');
    const inputResponses = { gateway_approval: { action: 'accept', content: { decision: 'no' } } };
    await expect(gateway.obtain('C', { capabilities: Json.of({ elicitation: {} }), inputResponses })).rejects.toThrow(
      'declined',
    );
  });
});
