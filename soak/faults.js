import { execFileSync } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import Sqlite from 'better-sqlite3';
import { call, fileIssue, obtainApproval } from './calls.js';
import { flushAudit } from './evidence.js';
import { reach } from './load.js';
import { until } from './until.js';

/** A kill may lose the audit rows of this last period. */
const AUDIT_AT_RISK_MS = 100;

/**
 * Records a fault from its start until the gateway has been seen to recover. `excuses` says which calls may fail
 * meanwhile: `all`, those of `servers` or `clients`, or those that write to the `store`. No other call may.
 */
async function during(scene, name, excuses, work) {
  const fault = { name, excuses, start: Date.now(), end: Infinity };
  scene.record.faults.push(fault);
  await work(fault);
  fault.end = Date.now();
}

const signalLocal = (name) => (scene, server) =>
  until(`${server} runs`, () => scene.home.signal(name, ({ local }) => local === server));

/** Injects the fault while a call is in flight at that server, so that there is something to lose. */
async function midCall(scene, client, server, harm) {
  const calling = call(scene, client, { kind: 'progress', server, tool: 'steps', more: { steps: 3, pause: 150 } });
  await sleep(100);
  await harm();
  await calling;
}

const serverFault = (name, servers, harm) => (scene, random) => {
  const [server, client] = [random.pick(servers), random.pick(scene.clients)];
  return during(scene, name, { servers: [server] }, async () => {
    await midCall(scene, client, server, () => harm(scene, server, client));
    await reach(scene, [server]);
  });
};

/** `harm` injects the fault, and returns a function that undoes it. */
function storeFault(name, excuses, harm) {
  return (scene, random) =>
    during(scene, name, { store: true, ...excuses }, async (fault) => {
      const mend = harm(scene.home);
      let writing;
      try {
        // The issuer spends the refresh token on a renewal that cannot be saved, and the sign-in must outlive that.
        if (random.chance(0.5)) scene.issuer.access.clear();
        const [writer, reader] = random.shuffled(scene.clients);
        writing = obtainApproval(scene, writer, 'edited').then(() => Date.now());
        await sleep(random.between(300, 1000));
        for (let calls = 0; calls < 3; calls++) await call(scene, reader, { server: 'edited' });
        fault.plainCallsEnded = Date.now();
      } finally {
        mend();
      }
      fault.writeEnded = await writing;
      await until('an approval is stored', () => obtainApproval(scene, scene.clients[0], 'edited'));
      await reach(scene, excuses.spool ? undefined : ['signed-in']);
      await flushAudit(scene);
    });
}

/** Saves half of a file, and leaves it for long enough to be read. */
async function saveHalf({ home }, file) {
  home.write(file, '{ "half": [');
  await sleep(400);
}

/** A member whose token ends in the middle of their calls. `end` resolves with the times between which it did. */
function tokenFault(name, expires, end) {
  return (scene, random) =>
    during(scene, name, {}, async (fault) => {
      const asked = Date.now();
      const created = await until('a token is made', () => scene.createToken('visitor', expires));
      const clientName = `visitor-${'v'.repeat(scene.record.faults.indexOf(fault))}`;
      const client = scene.httpClient(clientName, 'visitor', random.pick(['legacy', 'modern']), created.token);
      // A revocation cuts the responses that are open.
      const plan = { kind: 'visit', server: 'edited', expected: ['ok', 'HTTP 401', 'closed'] };
      const visit = async () => (await call(scene, client, plan)).made.outcome;
      await visit();
      const ending = end(scene, created, asked);
      await until('the token is refused', async () => (await visit()) === 'HTTP 401', 100);
      fault.token = { client: clientName, ...(await ending) };
      await visit();
      client.close();
    });
}

/** Faults of the servers and the connections. One of these and one of the gateway's may be under way together. */
export const OUTER_FAULTS = {
  'kill a local server': serverFault('kill a local server', ['local-legacy', 'local-modern'], signalLocal('SIGKILL')),
  'kill an installed server': serverFault('kill an installed server', ['installed'], signalLocal('SIGKILL')),
  'kill a remote server': serverFault(
    'kill a remote server',
    ['remote-legacy', 'remote-modern'],
    async (scene, server) => {
      const { child } = scene.remotes.get(server);
      child.kill('SIGKILL');
      await child.exited;
      await scene.startRemote(server);
    },
  ),
  // The server is never resumed, so the gateway has to kill it and start another.
  'hang a local server': serverFault('hang a local server', ['local-hasty'], signalLocal('SIGSTOP')),
  'hang a remote server': serverFault('hang a remote server', ['remote-hasty'], async (scene, server, client) => {
    const { child } = scene.remotes.get(server);
    child.kill('SIGSTOP');
    let calling = Promise.resolve();
    // Another fault may fail a call before it can hang. One that finds no connection waits for the server to start,
    // which is far longer than its timeout.
    await until('a call hangs', () => {
      calling = call(scene, client, { server });
      return Promise.race([calling.then(({ made }) => made.outcome === 'TIMEOUT'), sleep(4000, true)]);
    });
    child.kill('SIGCONT');
    await calling;
  }),
  'drop connections to a server': serverFault(
    'drop connections to a server',
    ['remote-legacy', 'remote-modern'],
    (scene, server) => scene.remotes.get(server).child.kill('SIGUSR2'),
  ),
  'drop a client': (scene, random, clients = scene.clients) => {
    const client = random.pick(clients);
    return during(scene, 'drop a client', { clients: [client.name] }, async () => {
      await midCall(scene, client, 'edited', () => client.drop());
      await reach(scene, ['edited'], [client]);
    });
  },
};

export const GATEWAY_FAULTS = {
  'rewrite the config': (scene, random) =>
    during(scene, 'rewrite the config', {}, async (fault) => {
      fault.hidesArguments = random.chance(0.5);
      if (fault.hidesArguments) await saveHalf(scene, 'servers.json');
      const client = random.pick(scene.clients);
      const generation = String(++scene.generation);
      await midCall(scene, client, 'edited', () => scene.writeConfig());
      const isNew = async () =>
        (await call(scene, client, { server: 'edited' })).result?._meta?.generation === generation;
      await until('the edited server has restarted', isNew);
    }),
  'rewrite the policy': (scene, random) =>
    during(scene, 'rewrite the policy', {}, async () => {
      if (random.chance(0.5)) await saveHalf(scene, 'policy.json');
      const { gates } = scene.record;
      if (gates.length > 0) gates.at(-1).end = Date.now();
      scene.gate = scene.gate === 'approve' ? 'reject' : 'approve';
      scene.writePolicy();
      const outcome = scene.gate === 'approve' ? 'ok' : 'POLICY_REJECTED';
      const plan = { kind: 'gated', server: 'edited', tool: 'gated', expected: ['ok', 'POLICY_REJECTED'] };
      const client = random.pick(scene.clients);
      await until('the policy applies', async () => (await call(scene, client, plan)).made.outcome === outcome);
      gates.push({ outcome, start: Date.now(), end: Infinity });
    }),
  'expire the upstream token': (scene) =>
    during(scene, 'expire the upstream token', {}, async () => {
      scene.issuer.access.clear();
      await reach(scene, ['signed-in']);
    }),
  'expire a token': tokenFault('expire a token', '1s', async (_scene, _created, asked) => {
    const deadBy = Date.now() + 1000;
    await sleep(1001);
    return { goodUntil: asked + 1000, deadBy };
  }),
  'revoke a token': tokenFault('revoke a token', undefined, async ({ home }, { id, record }) => {
    const goodUntil = Date.now();
    record.isRevoked = true;
    await until('the token is revoked', () => home.operate('POST', '/api/tokens/revoke', { id }));
    return { goodUntil, deadBy: Date.now() };
  }),
  'lock the store': storeFault('lock the store', {}, (home) => {
    const database = new Sqlite(home.path('home/gateway.db'), { timeout: 30_000, fileMustExist: true });
    database.exec('begin immediate');
    return () => database.close();
  }),
  // The system refuses every write of the gateway to a file, as it does on a full disk.
  'fail the writes': storeFault('fail the writes', { spool: true }, ({ gateway }) => {
    const allow = (size) => execFileSync('prlimit', [`--pid=${gateway.pid}`, `--fsize=${size}:`]);
    allow(0);
    return () => allow('unlimited');
  }),
  'kill the gateway': async (scene, random) => {
    const { home } = scene;
    const client = random.pick(scene.clients);
    const [approved] = await Promise.all([
      obtainApproval(scene, client, 'edited'),
      scene.createToken('survivor'),
      fileIssue(scene, client),
    ]);
    await during(scene, 'kill the gateway', { all: true }, async (fault) => {
      const plan = { kind: 'lasting', server: 'edited', tool: 'steps', nonce: client.nonce(), expected: [] };
      const lasting = call(scene, client, { ...plan, more: { steps: 1, pause: 20_000 } });
      const isOnRecord = async () =>
        (await home.operate('GET', '/api/audit?outcome=unknown&underWay=true'))?.some(
          (row) => row.arguments.nonce === plan.nonce,
        );
      await until('the lasting call is on record', isOnRecord);
      fault.auditedUntil = Date.now() - AUDIT_AT_RISK_MS;
      // A gateway that has answered twice since then has had CPU time, so a slow machine cannot explain lost rows.
      for (let turns = 0; turns < 2; turns++) await (await fetch(new URL('/healthz', home.url))).text();
      home.gateway.kill('SIGKILL');
      fault.ending = await home.gateway.exited;
      fault.killed = Date.now();
      await Promise.all([home.serve(), lasting]);
      // The links at once start a background gateway, which must then exit in favour of this one.
      const isAlone = async () => !(await home.processes()).some(({ command }) => command.includes(' background '));
      await until('the background gateway has made way', isAlone, 200);
      await reach(scene, ['edited']);
    });
    if (approved) await call(scene, client, approved);
  },
};
