// What must still hold for a home that scenario.ts filled, once this version has opened it.
import { expect } from 'vitest';
import { refusalOf } from '../support/clients.ts';
import { call } from '../support/replicas.ts';
import { api, holding } from '../support/team.ts';
import { callAsOwner, data, EDITOR_FILE, EDITOR_SERVERS, repo, WORD } from './scenario.ts';

/** These tables hold rows only while a process runs or a request is under way. */
const TRANSIENT =
  /^(?:signals|signing_keys|used_request_states|http_sessions|session_subscriptions|open_tasks|approval_watchers|oauth_demands|browser_sessions|colony_workers|colony_outbox|replicas?)$/;

/** It asks only for what does not change with the time, the machine or the asking. */
async function answersOf(gateway, { tokens, postId }) {
  const [operator, member] = tokens.map((token) => holding(gateway, token));
  const read = async (path) => (await api(operator, path)).body;
  const colony = (tool, input) => data(member, `colony__colony_${tool}`, { repo, ...input });
  const audit = await read('/api/audit?limit=1000');
  const { history, runs } = await colony('work', { view: 'diagnose', issue_number: 1 });
  return {
    audit: Object.fromEntries(audit.map((row) => [row.id, row])),
    secrets: await read('/api/secrets'),
    signedIn: (await read('/api/status')).servers.find(({ name }) => name === 'notes').state !== 'needs-auth',
    tokens: (await read('/api/tokens')).map(({ id, user, teams }) => ({ id, user, teams })),
    remembered: await read('/api/approvals/remembered'),
    tools: (await read('/api/tools')).filter(({ server }) => server === 'notes'),
    post: await data(member, 'community__colony_get_post', { post_id: postId }),
    members: await data(member, 'community__colony_list_members', { colony: 'lounge' }),
    issues: (await colony('work', { view: 'list' })).issues.map(({ title, state }) => ({ title, state })),
    history,
    runs,
    findings: (await colony('work', { view: 'findings' })).findings,
    learned: (await colony('intelligence')).items.map(({ title, body, status }) => ({ title, body, status })),
  };
}

/** What the release that filled the home says about it. */
export async function answersOfRelease(box, facts) {
  const gateway = await box.serve();
  const answers = await answersOf(gateway, facts);
  gateway.child.kill();
  await gateway.child.exited;
  return answers;
}

/** Starts the gateway on the home, and resolves with it. */
export async function expectWhole(box, engine, { facts, answers }) {
  const before = await engine.rows(box);
  const tables = Object.keys(before);
  expect(tables.filter((table) => before[table].length === 0 && !TRANSIENT.test(table))).toEqual([]);

  const gateway = await box.serve();
  expect(gateway.token).toBe(facts.editorsToken);
  expect(await answersOf(gateway, facts)).toMatchObject(answers);
  const after = await engine.rows(box);
  for (const table of tables.filter((one) => /^(?:colony|community)_/.test(one)))
    expect(after[table], table).toMatchObject(before[table]);

  // The team's rules, the trust, the secret, the "always" answer, the waiting approval and the pins all still apply.
  expect(refusalOf((await call(holding(gateway, facts.tokens[2]), 'notes__read')).result)).toBe('POLICY_REJECTED');
  expect(await callAsOwner(box, 'project__word')).toEqual({ word: WORD });
  expect(await callAsOwner(box, 'pinned__answered')).toEqual({ word: '' });
  expect(await box.json(['approvals'])).toMatchObject([{ id: facts.waiting, tool: 'waiting' }]);
  box.write('../project/description', 'Changed.');
  await box.run(['restart', 'pinned']);
  await expect.poll(() => callAsOwner(box, 'pinned__word')).toMatchObject({ code: 'NOT_TRUSTED' });

  expect(box.read(EDITOR_FILE)).not.toContain('imported');
  expect(await box.run(['uninstall', 'cursor', '--yes'])).toMatchObject({ code: 0 });
  expect(JSON.parse(box.read(EDITOR_FILE)).mcpServers).toEqual(EDITOR_SERVERS);
  return gateway;
}
