import { cpSync, existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test, vi } from 'vitest';
import { DEFAULT_SETTINGS } from '../../../config/servers-schema.ts';
import { Audit } from '../../../gateway/audit/audit.ts';
import { Journal, journaledBatches } from '../../../gateway/audit/journal.ts';
import { AUDIT_TABLES } from '../../../gateway/audit/schema.ts';
import { AuditTable } from '../../../gateway/audit/table.ts';
import { AuditWriter } from '../../../gateway/audit/writer.ts';
import { Json } from '../../../protocol/json.ts';
import { Store } from '../../../store/store.ts';
import { Secrets } from '../../../system/secrets.ts';
import { deferred } from '../../../system/waiting.ts';
import { database, hasPostgres } from '../../support/postgres.ts';
import { sandbox } from '../../support/sandbox.ts';

const row = (name, outcome = 'ok') => {
  const verdict = ['approve', 'default', null, outcome, null];
  return [Date.now(), 'ops', '', null, null, 'call', 's', String(name), '{}', null, ...verdict, 1];
};
const refuse = () => Promise.reject(new Error('away'));

describe.for(['sqlite', 'postgres'])('on %s', (engine) => {
  const run = test.skipIf(engine === 'postgres' && !hasPostgres);

  /** `start` stands for a new process on one store, whose every write goes through its `fault.next`. */
  async function setUp() {
    const box = sandbox();
    const env = { GATEWAY_DATABASE_URL: engine === 'postgres' ? await database() : undefined };
    const start = async (home = box.home) => {
      const store = await Store.ofHome(join(box.home, 'test.db'), env, [AUDIT_TABLES]);
      await store.replicaSignals?.ready();
      const table = new AuditTable(store);
      const [fault, write] = [{ next: (attempt) => attempt() }, table.write.bind(table)];
      table.write = (batch) => fault.next(() => write(batch));
      const log = { warn: vi.fn(), error: vi.fn() };
      const writer = new AuditWriter(table, home, log);
      let closing;
      const close = () => (closing ??= writer.close().then(() => store.close()));
      box.onClose(close);
      const logged = async () => (await table.select({ limit: 100_000 })).toReversed();
      return { writer, table, fault, log, close, logged, names: async () => (await logged()).map(({ tool }) => tool) };
    };
    return { box, start };
  }

  run('60,000 rows wait on disk for a store that hangs, and arrive once and in order', async () => {
    const { writer, fault, names } = await (await setUp()).start();
    const back = deferred();
    fault.next = (attempt) => back.promise.then(attempt);
    const made = Array.from({ length: 60_000 }, (_, at) => String(at));
    for (let at = 0; at < made.length; at += 10_000) {
      for (const name of made.slice(at, at + 10_000)) writer.add(row(name));
      await expect.poll(() => writer.rowsInMemory).toBe(0);
    }
    expect([writer.rowsWaiting, writer.isBlocked]).toEqual([60_000, false]);
    back.resolve();
    await expect.poll(() => writer.rowsWaiting).toBe(0);
    expect((await names()).join()).toBe(made.join());
  });

  run("a journal that missed a call's end on a full disk does not record that call again", async () => {
    const { box, start } = await setUp();
    const inFlight = new Map(['ends', 'lasts'].map((key) => [key, row(key, 'unknown')]));
    const calls = { count: () => inFlight.size, rows: vi.fn(() => []).mockReturnValueOnce([...inFlight]) };
    const writer = new AuditWriter((await start()).table, box.home, {}, calls);
    box.onClose(() => writer.close());
    const unended = () => journaledBatches(box.home).flatMap(({ underWay }) => underWay.map(([key]) => key));
    writer.journalSoon();
    await expect.poll(unended).toEqual(['ends', 'lasts']);

    inFlight.delete('ends');
    calls.rows.mockImplementation((which) => (which === 'all' ? [...inFlight] : []));
    const append = vi.spyOn(Journal.prototype, 'append').mockImplementation(() => {
      throw new Error('ENOSPC');
    });
    writer.add(row('ends'), 'ends', false);
    await writer.flush();
    append.mockRestore();
    expect(unended()).toEqual(['lasts']);
  });

  run('whenever a busy writer is killed, its journal brings back each row once, and stays short', async () => {
    const { box, start } = await setUp();
    const home = mkdtempSync(join(box.root, 'busy-'));
    const [busy, next] = [await start(home), await start()];
    const made = [];
    const add = (count) => {
      for (; count > 0; count--) busy.writer.add(row(made.push(String(made.length)) - 1));
    };
    // More rows arrive during each write, so the journal is never idle and has to be rewritten.
    busy.fault.next = (attempt) => attempt().then(() => add(10));
    for (let round = 0; round < 4; round++) await (add(8000), busy.writer.flush());
    busy.fault.next = refuse;
    add(10);
    await new Promise(setImmediate);
    const journal = `${busy.table.writer}.jsonl`;
    const text = readFileSync(join(home, 'audit-journal', journal), 'utf8');
    // A slow store sends batches to the spool, which a killed process leaves behind too.
    if (existsSync(join(home, 'audit-spool')))
      cpSync(join(home, 'audit-spool'), join(box.home, 'audit-spool'), { recursive: true });
    expect(text.length).toBeLessThan(2 ** 21);
    box.write(join('audit-journal', journal), `${text}["row",99,null,[17`);
    await next.writer.flush();
    expect((await next.names()).join()).toBe(made.join());
    expect(readdirSync(join(box.home, 'audit-journal'))).toEqual([]);
  });

  run('a store that fails is reported once, and is tried again unasked', async () => {
    const { writer, fault, log, names } = await (await setUp()).start();
    let attempts = 0;
    fault.next = (attempt) => (++attempts < 4 ? refuse() : attempt());
    writer.add(row('kept'));
    await expect.poll(names).toEqual(['kept']);
    expect([log.warn.mock.calls.length, writer.problem]).toEqual([1, undefined]);
  });

  run('whatever fails, and whichever process takes them in, each row arrives once', async () => {
    const { box, start } = await setUp();
    const faults = {
      works: (attempt) => attempt(),
      fails: refuse,
      'loses the answer': (attempt) => attempt().then(refuse),
    };
    const steps = fc.array(fc.constantFrom(...Object.keys(faults), 'neighbour', 'restart'), { maxLength: 10 });
    const [neighbour, made] = [await start(), []];
    await fc.assert(
      fc.asyncProperty(steps, async (plan) => {
        let own = await start();
        for (const step of plan) {
          own.writer.add(row(made.length));
          made.push(String(made.length));
          if (step === 'restart') own = await own.close().then(() => start());
          own.fault.next = faults[step] ?? own.fault.next;
          await Promise.all([own.writer.flush(), step === 'neighbour' && neighbour.writer.flush()]);
        }
        await own.close();
        await neighbour.writer.flush();
        expect((await neighbour.names()).toSorted((a, b) => a - b)).toEqual(made);
      }),
      { seed: 16, numRuns: 20, endOnFailure: true },
    );
    expect(readdirSync(join(box.home, 'audit-spool'))).toEqual([]);
  });

  run('with no spool either, it is blocked until one of the two works', async () => {
    const { box, start } = await setUp();
    const { writer, fault, names } = await start();
    box.write('audit-spool', 'not a folder');
    fault.next = refuse;
    writer.add(row('kept'));
    expect([await writer.save(), writer.isBlocked]).toEqual([false, true]);
    expect(writer.problem).toMatch(/refused.*away.*audit-spool/);
    rmSync(join(box.home, 'audit-spool'));
    await expect.poll(() => writer.isBlocked).toBe(false);
    fault.next = (attempt) => attempt();
    await expect.poll(names).toEqual(['kept']);
  });

  run('a damaged file of the spool is set aside and reported, and holds up no other', async () => {
    const { box, start } = await setUp();
    const first = await start();
    first.fault.next = refuse;
    for (const name of ['damaged', 'kept']) await (first.writer.add(row(name)), first.writer.flush());
    await first.close();
    const folder = join(box.home, 'audit-spool');
    const [file] = readdirSync(folder).toSorted();
    writeFileSync(join(folder, file), '{"wri');
    const { writer, names, log } = await start();
    await writer.flush();
    expect([await names(), readdirSync(folder)]).toEqual([['kept'], [`${file}.damaged`]]);
    expect(log.error).toHaveBeenCalledWith(expect.stringContaining(file));
  });

  run(
    'a call under way is noted again once it is approved, and one that outlasts the gateway gets its row',
    async () => {
      const { box, start } = await setUp();
      const { table, log, logged } = await start();
      const redactor = new Secrets();
      const audit = new Audit(table, box.home, () => DEFAULT_SETTINGS.audit, redactor, log);
      const call = { method: 'tools/call', params: Json.of({ name: 'slow' }), client: {} };
      const callRecord = { caller: { user: 'member-1', teams: [] }, call, started: performance.now(), redactor };
      const underWay = () => audit.inFlight({ limit: 9 });
      audit.begin(callRecord);
      await expect.poll(underWay).toMatchObject([{ tool: 'slow', approver: null }]);
      callRecord.approver = 'ops';
      await expect.poll(underWay).toMatchObject([{ approver: 'ops' }]);
      await audit.close();
      audit.record(callRecord, { result: Json.EMPTY });
      expect([await underWay(), await logged()]).toMatchObject([[], [{ approver: 'ops', outcome: 'unknown' }]]);
      expect(audit.writer.rowsWaiting).toBe(0);
    },
  );

  run('a call is taken for abandoned only when its process is gone, and its real end replaces that row', async () => {
    const { box, start } = await setUp();
    const home = mkdtempSync(join(box.root, 'replica-'));
    const [own, other] = [await start(home), await start()];
    const outcomes = async () => {
      await other.table.adoptAbandoned();
      return (await other.logged()).map(({ outcome }) => outcome);
    };
    own.writer.addInFlight(row('slow', 'unknown'), 'key');
    await own.writer.flush();
    expect([await outcomes(), await other.table.inFlight({ limit: 9 })]).toMatchObject([[], [{ id: null }]]);
    own.fault.next = refuse;
    own.writer.add(row('slow'), 'key');
    await own.close();
    await expect.poll(outcomes).toEqual(['unknown']);
    await (await start(home)).writer.flush();
    expect([await outcomes(), await other.table.inFlight({ limit: 9 })]).toEqual([['ok'], []]);
  });
});
