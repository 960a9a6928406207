import { json } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { connect, refusalOf, textOf } from '../../support/clients.ts';
import { filesHolding } from '../../support/oauth/person.ts';
import { protectedServer } from '../../support/oauth/protected-server.ts';
import { sandbox } from '../../support/sandbox.ts';
import { shown } from './support.ts';

const KEY = 'col_the-api-key';

test("the docs' entry fronts a stand-in for the hosted service, and outlives its tokens", async () => {
  const box = sandbox();
  const issued = [];
  const valid = new Set();
  let key = KEY;
  const server = await protectedServer(box, { scopesOf: (token) => valid.has(token) && [] });
  server.intercept = (request, response) => {
    if (request.method !== 'POST' || request.url !== '/api/v1/auth/token') return false;
    return json(request).then(({ api_key }) => {
      if (api_key !== key) return response.writeHead(401).end();
      issued.push(`day-long-token-${issued.length}`);
      valid.add(issued.at(-1));
      response.end(JSON.stringify({ access_token: issued.at(-1) }));
    });
  };
  const local = (text) => {
    const moved = text.replaceAll('https://thecolony.ai', new URL(server.url).origin);
    expect(moved).not.toContain('https:');
    return moved;
  };
  box.write('colony-token.mjs', local(shown('api_key')));
  box.configure(JSON.parse(local(shown('"headersCommand"'))).servers);
  await box.run(['secret', 'set', 'COLONY_API_KEY'], { input: KEY });

  const client = await connect(box, { to: await box.serve() });
  const read = () => client.call('mcp__thecolony__read');
  expect(textOf(await read())).toBe('read done');
  expect(server.seen.at(-1)).toMatchObject({ url: '/mcp/', token: issued.at(-1) });

  const before = issued.length;
  valid.clear();
  expect(textOf(await read())).toBe('read done');
  expect(issued).toHaveLength(before + 1);

  key = 'another';
  valid.clear();
  expect(refusalOf(await read())).toBe('SERVER_UNAVAILABLE');
  expect(filesHolding(box, [KEY, ...issued])).toEqual([]);
});
