import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { connect, refusalOf, textOf } from '../../support/clients.ts';
import { postModern } from '../../support/raw-client.ts';
import { ROOT } from '../../support/sandbox.ts';
import { scriptedRemote } from '../../support/scripted-remote.ts';
import { fake } from '../../support/servers.ts';
import { api, teamGateway } from '../../support/team.ts';

const TALKATIVE = join(ROOT, 'test/support/behaviours/talkative.js');
const rejecting = (match) => ({ match, action: 'reject' });

let team, first, second;
beforeAll(async () => {
  team = await teamGateway(async (box) => {
    const talkative = (options, scope = 'shared') => ({ ...fake(box, { extend: TALKATIVE, ...options }).entry, scope });
    const servers = {
      legacy: talkative({ uris: ['doc://both', 'doc://folder/'], label: 'open' }),
      modern: talkative({ era: 'modern' }),
      own: talkative({}, 'workspace'),
      'hidden-docs': talkative({ uris: ['doc://both', 'doc://theirs'], instructions: 'Payroll.' }),
      'hidden-broken': { command: '${NOT_SET}', namespace: false },
      personal: { url: (await scriptedRemote(box)).url, oauth: { perUser: true } },
    };
    box.configure(servers, { limits: { discoveryWait: '50s' } });
    box.write('policy.json', { 'mcp::call': [{ action: 'approve' }] });
    box.write('teams/crew.json', {
      'mcp::call': [rejecting({ server: 'hidden-*' })],
      'mcp::read': [rejecting({ uri: 'doc://folder/closed' }), rejecting({ server: 'personal' })],
    });
  });
  await postModern(team.editors, 'tools/list');
  [first, second] = [await team.member('member-1', 'crew'), await team.member('member-2', 'crew')];
});
afterAll(() => team.box.close());

const _meta = { 'io.modelcontextprotocol/logLevel': 'debug' };
const call = (to, name, input = {}) => postModern(to, 'tools/call', { name: `mcp__${name}`, arguments: input, _meta });
const logsOf = ({ messages }) => messages.flatMap(({ params }) => params?.data ?? []);

describe('a shared server', () => {
  test.each(['legacy', 'modern'])("of the %s era does not log one member's call to another", async (server) => {
    await call(team.editors, `${server}__remember`, { text: 'before any member' });
    expect(logsOf(await call(team.editors, `${server}__recall`))).toEqual(['before any member']);
    await call(first, `${server}__remember`, { text: 'of the first' });
    for (const to of [second, team.editors]) {
      const recalled = await call(to, `${server}__recall`);
      expect([textOf(recalled.answer.result), logsOf(recalled)]).toEqual(['logged', []]);
    }
  });

  test('does not announce a part of a resource that the subscriber may not read', async () => {
    const client = await connect(team.box, { to: second });
    await client.subscribeResource({ uri: 'doc://folder/' });
    const updated = () => client.notices.flatMap(({ params }) => params?.uri ?? []);
    await expect
      .poll(async () => {
        await call(first, 'legacy__announce', { uris: ['doc://folder/closed', 'doc://folder/open'] });
        return updated();
      })
      .toContain('doc://folder/open');
    expect(updated()).not.toContain('doc://folder/closed');
  });

  test('that crashes leaves its stderr in the log alone', async () => {
    await call(first, 'modern__remember', { text: 'last words' });
    const { result } = (await call(second, 'modern__crash')).answer;
    expect(refusalOf(result)).toBe('SERVER_UNAVAILABLE');
    expect(JSON.stringify([result, (await api(second, '/api/status')).body])).not.toContain('last words');
    await expect.poll(() => team.box.read('logs/gateway.log')).toContain('last words');
  });
});

test('a member gets the logs and the stderr of a server that is their own', async () => {
  await call(first, 'own__remember', { text: 'mine' });
  expect(logsOf(await call(first, 'own__recall'))).toEqual(['mine']);
  expect(textOf((await call(first, 'own__crash')).answer.result)).toContain('mine');
});

test('no answer names a server that the member may not use', async () => {
  const answers = (to) =>
    Promise.all(
      [
        ['server/discover'],
        ['resources/list'],
        ['resources/read', { uri: 'doc://both' }],
        ['tools/call', { name: 'absent' }],
        ['prompts/get', { name: 'absent' }],
        [
          'completion/complete',
          { ref: { type: 'ref/resource', uri: 'doc://both' }, argument: { name: 'a', value: '' } },
        ],
      ].map(async (request) => (await postModern(to, ...request)).answer.text.includes('hidden-')),
    );
  expect([await answers(team.editors), await answers(first)]).toEqual([Array(6).fill(true), Array(6).fill(false)]);
  const read = async (uri) => (await postModern(first, 'resources/read', { uri })).answer;
  expect((await read('doc://both')).result.contents[0].text).toBe('open doc://both');
  for (const uri of ['doc://theirs', 'gateway://hidden-docs/doc://theirs', 'gateway://hidden-broken/doc://a'])
    expect((await read(uri)).error.message).toBe(`Resource not found: ${uri}`);
});

test('a member who may call a server and not read it can sign in to it', async () => {
  const newcomer = await team.member('member-3', 'crew');
  expect((await api(newcomer, '/api/sign-ins')).body).toMatchObject([{ server: 'personal', signedIn: false }]);
});
