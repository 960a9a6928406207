import { expect, test } from 'vitest';
import { named, refusal } from './support.ts';

export const CAREFUL_TEAM = {
  'mcp::call': [
    { match: { tool: 'colony_create_colony', args: { community_type: 'private' } }, action: 'reject' },
    { match: { tool: 'colony_create_colony' }, action: 'ask', approver: 'operator' },
  ],
};

export function policyTests(forum) {
  test('a REST request is judged and audited as the tool', async () => {
    const { box, env } = forum;
    const wary = await forum.member('wary', { teams: ['careful'] });
    const hidden = await wary.rest('/colonies', { ...named('by-wary'), community_type: 'private' });
    expect(refusal(hidden)).toEqual([403, 'POLICY_REJECTED']);
    const asked = await wary.rest('/colonies', named('by-wary'));
    expect(refusal(asked)).toEqual([403, 'APPROVAL_REQUIRED']);
    expect(refusal(await wary.rest('/colonies/by-wary'))).toEqual([404, 'NOT_FOUND']);
    expect((await box.run(['approve', asked.body.detail.approvalId], { env })).code).toBe(0);
    expect((await wary.rest('/colonies', named('by-wary'))).status).toBe(201);

    const rows = (await box.json(['audit'], { env })).filter(({ user }) => user === 'wary').toReversed();
    expect(rows.map(({ server, tool, decision, outcome }) => [server, tool, decision, outcome])).toEqual([
      ['community', 'colony_create_colony', 'reject', 'refused'],
      ['community', 'colony_create_colony', 'ask', 'refused'],
      ['community', 'colony_get_colony', 'approve', 'error'],
      ['community', 'colony_create_colony', 'ask', 'ok'],
    ]);
  });
}
