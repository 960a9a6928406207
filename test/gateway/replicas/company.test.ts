// An operator's chores, on two replicas with real Postgres, real OpenID providers and a webhook receiver.
import { createHmac } from 'node:crypto';
import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { refusalOf, textOf } from '../../support/clients.ts';
import { companyProvider } from '../../support/company.ts';
import { isRunning } from '../../support/is-running.js';
import { oidcIssuer } from '../../support/oauth/oidc-issuer.ts';
import { approve, filesHolding } from '../../support/oauth/person.ts';
import { protectedServer } from '../../support/oauth/protected-server.ts';
import { dump, hasPostgres } from '../../support/postgres.ts';
import { postModern, post, rawSession, rpc } from '../../support/raw-client.ts';
import { call, replicaPair } from '../../support/replicas.ts';
import { Sandbox } from '../../support/sandbox.ts';
import { fake, faulty } from '../../support/servers.ts';
import { api, consoleSession, holding, signInStep } from '../../support/team.ts';
import { webhookReceiver } from '../../support/webhook.ts';

const HOOK_SECRET = 'a secret for the webhook';
const POLICY = {
  'mcp::call': [
    { match: { tool: 'deploy' }, action: 'ask', approver: 'operator' },
    { match: { tool: 'release' }, action: 'ask', approver: 'team:leads' },
    { match: { tool: ['read', 'surroundings', 'few', 'many'] }, action: 'approve' },
  ],
  limits: [
    { match: { tool: 'few' }, rate: '25/1h' },
    { match: { tool: 'many' }, rate: '5000/1h' },
  ],
};

describe.skipIf(!hasPostgres)('a company with two replicas', () => {
  const box = new Sandbox();
  let pair, operator, issuer, notes, tracker, company, hooks, servers, settings, toolsFile;

  const result = async (...request) => (await call(...request)).result;
  const approvalOf = async (...request) => (await result(...request))._meta['gateway/error'].approvalId;
  const settle = (as, id, more) => api(as, '/api/approvals/settle', { id, action: 'approve', ...more });
  const admin = async (query) => (await api(operator.one, `/api/audit?of=admin&${query}`)).body;
  const cli = (as, args, options) =>
    box.run([...args, '--url', as.url], { ...options, env: { GATEWAY_TOKEN: as.token } });
  const status = async (to) => (await postModern(to, 'tools/list')).status;
  const jwt = async (sub, groups, iat = Math.floor(Date.now() / 1000)) =>
    pair.reaching(holding({}, await company.sign({ sub, groups, iat, aud: operator.url })).headers);

  beforeAll(async () => {
    [issuer, company, hooks] = await Promise.all([oidcIssuer(box), companyProvider(box, {}), webhookReceiver(box)]);
    notes = await protectedServer(box, issuer);
    tracker = await protectedServer(box, { scopesOf: (key) => key.startsWith('good-key-') && ['read'] });
    toolsFile = box.write('tools.json', ['deploy', 'release', 'unruled', 'few', 'many']);
    const env = { DATA: '${userData}', NAME: '${user}' };
    servers = {
      ops: { ...fake(box, { toolsFile }).entry, sandbox: false },
      own: { ...faulty(box).entry, env, sandbox: false },
      notes: { url: notes.url, oauth: { perUser: true } },
      tracker: { url: tracker.url, headers: { authorization: 'Bearer ${userSecret:TRACKER_KEY}' } },
    };
    const notify = [
      { url: `${hooks.url}/json`, secret: HOOK_SECRET },
      { url: `${hooks.url}/slack`, format: 'slack', events: ['approval.waiting'] },
    ];
    settings = { notify, oidc: { issuer: company.url } };
    pair = await replicaPair(box, (home) => {
      for (const team of ['backend', 'sales', 'leads']) home.write(`teams/${team}.json`, {});
      home.write('policy.json', POLICY);
      home.configure(servers, settings);
    });
    ({ operator } = pair);
    await pair.listing('mcp__ops__deploy');
  });
  afterAll(() => box.close());

  test('removing a user leaves nothing for the next person with that name, on either replica', async () => {
    const old = await pair.member('leaver', 'backend');
    const session = await consoleSession(old, { token: old.token });
    const [{ url: link }] = (await api(old, '/api/sign-ins')).body;
    await signInStep(session, await approve((await signInStep(session, link)).body.url, 'leaver'));
    expect(textOf(await result(old.two, 'notes__read'))).toBe('read done');
    const { access_token: upstreamToken } = issuer.grants.at(-1);
    await api(old.one, '/api/user-secrets/set', { name: 'TRACKER_KEY', value: 'good-key-of-leaver' });
    await settle(operator, await approvalOf(old.one, 'ops__deploy'));
    await settle(operator, await approvalOf(old.one, 'ops__unruled'), { always: true });
    await approvalOf(old.one, 'ops__release');
    const files = [];
    for (const to of [old.one, old.two]) {
      files.push(join(JSON.parse(textOf(await result(to, 'own__surroundings'))).env.DATA, 'diary'));
      writeFileSync(files.at(-1), 'private');
    }
    const pids = [];
    for (const to of [operator.one, operator.two])
      for (const { instances } of (await api(to, '/api/status')).body.servers)
        pids.push(...instances.flatMap(({ user, pid }) => (user === 'leaver' && pid ? [pid] : [])));
    expect(pids.length).toBeGreaterThanOrEqual(2);
    const provided = await jwt('leaver', ['backend']);
    expect(await status(provided.two)).toBe(200);

    expect(await cli(operator, ['user', 'remove', 'leavr', '--yes'])).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/no user/),
    });
    const removed = await cli(operator, ['user', 'remove', 'leaver', '--yes', '--json']);
    expect(JSON.parse(removed.stdout)).toEqual({
      user: 'leaver',
      tokens: [old.id],
      approvals: 2,
      remembered: 1,
      secrets: ['TRACKER_KEY'],
      signIns: [{ server: 'notes', revoked: true, error: null }],
    });
    expect(await issuer.accountOf(upstreamToken)).toBeUndefined();
    await expect.poll(() => [...pids.filter(isRunning), ...files.filter(existsSync)]).toEqual([]);
    const later = await jwt('leaver', ['backend'], Math.floor(Date.now() / 1000) + 1);
    for (const to of [old.one, old.two, provided.one, provided.two, later.one]) expect(await status(to)).toBe(401);
    expect((await api(session, '/api/status')).status).toBe(401);
    expect((await api(operator, '/api/users')).body).toContainEqual(
      expect.objectContaining({ name: 'leaver', state: 'removed', removedBy: 'ops' }),
    );

    const next = await pair.member('leaver', 'backend');
    expect((await api(next.two, '/api/audit')).body).toEqual([]);
    for (const [tool, refusal] of Object.entries({
      ops__deploy: 'APPROVAL_REQUIRED',
      ops__unruled: 'APPROVAL_REQUIRED',
      notes__read: 'AUTH_REQUIRED',
      tracker__read: 'AUTH_REQUIRED',
    }))
      expect([tool, refusalOf(await result(next.two, tool))]).toEqual([tool, refusal]);

    await api(operator.one, '/api/users/readmit', { name: 'leaver' });
    await expect.poll(() => status(later.two)).toBe(200);
    expect(await status(provided.two)).toBe(401);
  });

  test('an approval or an "always" does not outlive a change of teams, and does not come back with them', async () => {
    const now = Math.floor(Date.now() / 1000);
    const before = await jwt('mover', ['backend'], now - 20);
    await settle(operator, await approvalOf(before.one, 'ops__deploy'));
    await settle(operator, await approvalOf(before.one, 'ops__unruled'), { always: true });
    expect(refusalOf(await result(before.one, 'ops__unruled'))).toBeUndefined();
    for (const person of [await jwt('mover', ['sales'], now - 10), await jwt('mover', ['backend'], now)]) {
      for (const tool of ['ops__deploy', 'ops__unruled'])
        expect(refusalOf(await result(person.two, tool))).toBe('APPROVAL_REQUIRED');
      await expect.poll(async () => (await api(person.two, '/api/approvals/remembered')).body).toEqual([]);
    }
  });

  test('an operator needs a second person, and a team settles only the calls that ask it', async () => {
    const [own, lead, otherLead, developer] = [
      operator,
      await pair.member('lead-1', 'leads'),
      await pair.member('lead-2', 'leads'),
      await pair.member('developer', 'backend'),
    ];
    const ownCall = await approvalOf(own.one, 'ops__deploy');
    expect(await settle(own.two, ownCall)).toMatchObject({
      status: 403,
      body: { error: expect.stringMatching(/second person/) },
    });
    const leadsCall = await approvalOf(lead.one, 'ops__release');
    expect((await settle(lead, leadsCall)).status).toBe(403);
    expect((await settle(otherLead, leadsCall)).status).toBe(200);

    const [deploy, release] = [await approvalOf(developer, 'ops__deploy'), await approvalOf(developer, 'ops__release')];
    const seen = (await api(lead.two, '/api/approvals')).body.filter(({ user }) => user === 'developer');
    expect(seen).toMatchObject([{ id: release, canApprove: true }]);
    expect([(await settle(lead, deploy)).status, (await settle(developer, release)).status]).toEqual([400, 403]);
    expect((await api(lead, '/api/tokens')).status).toBe(403);
    await settle(lead.one, release);
    expect(refusalOf(await result(developer.two, 'ops__release'))).toBeUndefined();
    expect((await admin('tool=approval.approve&user=lead-1')).map(({ outcome, token }) => [outcome, token])).toEqual([
      ['ok', lead.id],
      ['refused', lead.id],
    ]);
  });

  test("each member's own key reaches the server from either replica, and nobody can read it", async () => {
    const [first, second] = [await pair.member('keyed-1', 'backend'), await pair.member('keyed-2', 'backend')];
    expect((await api(first.two, '/api/status')).body.servers).toContainEqual(
      expect.objectContaining({ name: 'tracker', state: 'needs-auth' }),
    );
    const refused = await result(first.one, 'tracker__read');
    expect(textOf(refused)).toContain(`gateway secret set TRACKER_KEY --own --url ${new URL(operator.url).origin}`);
    const keys = ['good-key-0123456789', 'good-key-abcdefghij'];
    expect(await cli(first, ['secret', 'set', 'TRACKER_KEY'], { input: `${keys[0]}\r\n` })).toMatchObject({ code: 0 });
    const set = (value, name = 'TRACKER_KEY') => api(second.one, '/api/user-secrets/set', { name, value });
    expect([(await set('good-key\r\nx-admin: 1')).status, (await set(keys[1], 'OTHER')).status]).toEqual([400, 403]);
    await set('a-key-that-is-wrong');
    expect(textOf(await result(second.one, 'tracker__read'))).toContain("does not accept the person's own key");
    await set(keys[1]);
    for (const [at, member] of [first, second].entries())
      for (const to of [member.one, member.two]) {
        await expect.poll(async () => textOf(await result(to, 'tracker__read'))).toBe('read done');
        expect(tracker.seen.findLast(({ headers }) => headers['mcp-name'] === 'read').token).toBe(keys[at]);
      }
    const answers = ['user-secrets', 'secrets', 'status', 'audit?of=all'].flatMap((path) =>
      [operator, first].map(async (as) => (await api(as, `/api/${path}`)).body),
    );
    expect(JSON.stringify(await Promise.all(answers)) + (await dump(pair.databaseUrl))).not.toContain('good-key-');
    expect([...filesHolding(pair.one.home, keys), ...filesHolding(pair.two.home, keys)]).toEqual([]);
  });

  test('a read-only token reads the metrics and the log, whose rows name their token and address', async () => {
    const { body } = await api(operator.one, '/api/tokens', { user: 'monitoring', readOnly: true });
    const reader = holding(operator.two, body.token);
    const member = await pair.member('recorded', 'backend');
    await result(member.two, 'ops__many');
    await post(await rawSession(member.two), rpc(1, 'tools/call', { name: 'mcp__ops__many' }));
    const row = { token: member.id, address: '127.0.0.1' };
    expect((await api(reader, '/api/audit?user=recorded')).body).toMatchObject([row, row]);
    expect((await fetch(new URL('/metrics', reader.url), reader)).status).toBe(200);
    const refused = [
      postModern(reader, 'tools/list'),
      api(reader, '/api/status'),
      api(reader, '/api/v1/colonies'),
      api(reader, '/api/console-link', {}),
      consoleSession(reader, { token: body.token }),
    ];
    for (const answer of await Promise.all(refused)) expect(answer.status).toBe(403);
    await expect
      .poll(async () => (await api(operator.one, '/api/tokens')).body.find(({ id }) => id === member.id))
      .toMatchObject({ issuedBy: 'ops', lastUsedAt: expect.any(String) });
    expect((await api(member, '/api/audit?of=all')).body.map(({ kind }) => kind)).toEqual(['call', 'call']);
  });

  test('a flood of failed sign-ins is recorded in part, without the tokens', async () => {
    const stranger = holding(operator.one, `gwm_${'x'.repeat(43)}`);
    stranger.headers['x-forwarded-for'] = '203.0.113.7';
    for (let attempt = 0; attempt < 30; attempt++) await status(stranger);
    const rows = (await admin('tool=sign-in.fail')).filter(({ address }) => address === '203.0.113.7');
    expect([rows.length, JSON.stringify(rows).includes('xxxx')]).toEqual([10, false]);
  });

  test('a rate limit holds for both replicas together, with few queries', async () => {
    const member = await pair.member('busy', 'backend');
    const burst = Array.from({ length: 60 }, (_, at) => result(at % 2 ? member.one : member.two, 'ops__few'));
    expect((await Promise.all(burst)).filter((answer) => !refusalOf(answer))).toHaveLength(25);
    await result(member.one, 'ops__many');
    pair.one.link.sent = '';
    for (let count = 0; count < 50; count++) expect(refusalOf(await result(member.one, 'ops__many'))).toBeUndefined();
    expect((pair.one.link.sent.match(/select "state" from/g) ?? []).length).toBeLessThan(3);
  });

  test('a waiting call is announced once, signed and retried, and a name stays text in Slack', async () => {
    const name = '<!channel> & <https://example.com|click>';
    const member = await pair.member(name, 'backend');
    const about = (path) => hooks.at(path).filter(({ body }) => body.includes('channel'));
    hooks.answer = ({ path }) => (path === '/json' && about(path).length === 1 ? 503 : 204);
    const ids = [member.one, member.two].map((to) => approvalOf(to, 'ops__release', { note: 'not for Slack' }));
    const [id] = await Promise.all(ids);
    await vi.waitFor(() => expect(about('/json')).toHaveLength(2), 10_000);
    const [failed, { headers, body, json }] = about('/json');
    const url = `${new URL(operator.url).origin}/console#/approvals/${id}`;
    expect(json).toMatchObject({ type: 'approval.waiting', id, user: name, tool: 'release', url });
    expect(headers['webhook-id']).toBe(failed.headers['webhook-id']);
    const signed = `${headers['webhook-id']}.${headers['webhook-timestamp']}.${body}`;
    expect(headers['webhook-signature']).toBe(
      `v1,${createHmac('sha256', HOOK_SECRET).update(signed).digest('base64')}`,
    );
    expect(about('/slack')).toHaveLength(1);
    expect([...new Set(about('/slack')[0].body.match(/<.*?>/g))]).toEqual([`<${url}|Open the console>`]);
    expect(JSON.stringify(hooks.received)).not.toContain('not for Slack');
  });

  test('a changed tool, a failing server and an edited config are each reported once', async () => {
    const definition = { name: 'deploy', description: 'Now does more.', inputSchema: { type: 'object' } };
    box.write(toolsFile, [definition, 'release', 'unruled', 'few', 'many']);
    const broken = { ...faulty(box, { brokenUntil: join(box.root, 'never') }).entry, sandbox: false };
    for (const { home } of [pair.one, pair.two]) home.configure({ ...servers, broken }, settings);
    const restarts = [operator.one, operator.two].map(async (to) => {
      for (const server of ['ops', 'broken', 'broken', 'broken']) await api(to, '/api/restart', { server });
    });
    await Promise.all(restarts);
    const others = () => hooks.at('/json').flatMap(({ json }) => (json.type === 'approval.waiting' ? [] : [json]));
    await expect
      .poll(() => others().toSorted((one, other) => one.type.localeCompare(other.type)))
      .toMatchObject([
        { type: 'server.failing', server: 'broken' },
        { type: 'tool.changed', server: 'ops', tools: ['deploy'] },
      ]);
    await expect
      .poll(() => admin('tool=config.change'))
      .toMatchObject([{ arguments: { file: 'servers.json', added: ['servers.broken'], changed: [] } }]);
  });

  test('the key is rotated while both run, but only once each has the new one', async () => {
    const member = await pair.member('rotated', 'backend');
    await api(member.one, '/api/user-secrets/set', { name: 'TRACKER_KEY', value: 'good-key-before-rotation' });
    const restart = async (replica, env) => {
      replica.child.kill();
      await replica.child.exited;
      await replica.start(env);
    };
    const GATEWAY_SECRET_KEY = 'the new key of every replica';
    const both = { GATEWAY_SECRET_KEY, GATEWAY_PREVIOUS_SECRET_KEY: 'the same on every replica' };
    const rotate = () => api(operator.one, '/api/secrets/rotate-key', {});
    expect(await rotate()).toMatchObject({
      status: 400,
      body: { error: expect.stringMatching(/GATEWAY_PREVIOUS_SECRET_KEY/) },
    });
    await restart(pair.one, both);
    expect(await rotate()).toMatchObject({
      status: 400,
      body: { error: expect.stringMatching(/do not have the new/) },
    });
    await restart(pair.two, both);
    const waiting = await approvalOf(member.two, 'ops__release', { password: 'kept encrypted' });
    const writes = Array.from({ length: 10 }, (_, at) =>
      api(operator.two, '/api/secrets/set', { name: `DURING_${at}`, value: `written during rotation ${at}` }),
    );
    expect((await rotate()).body).toMatchObject({ rotated: true, key: 'environment' });
    for (const write of await Promise.all(writes)) expect(write.body.error).toBeNull();

    await restart(pair.one, { GATEWAY_SECRET_KEY });
    for (const to of [member.one, member.two]) expect(textOf(await result(to, 'tracker__read'))).toBe('read done');
    const { body } = await api(operator.one, `/api/approvals/one?id=${waiting}`);
    expect(body.arguments).toEqual({ password: 'kept encrypted' });
    // Both replicas have restarted since this limit was used up.
    expect(refusalOf(await result((await pair.member('busy', 'backend')).one, 'ops__few'))).toBe('RATE_LIMITED');
  });
});
