import { expect, test } from 'vitest';
import { authorize } from '../../support/oauth/person.ts';
import { scene } from '../../support/oauth/scene.ts';

test('a 401 that says insufficient_scope is a step-up, and spends no refresh token', async () => {
  const { box, issuer, server, call } = await scene();
  server.intercept = ({ headers }, response) =>
    headers['mcp-name'] === 'write' &&
    response.writeHead(401, { 'www-authenticate': 'Bearer error="insufficient_scope", scope="write"' }).end();
  await authorize(box, 'notes');
  const { stdout, stderr } = await call('write');
  expect(stdout + stderr).toContain('needs more access for this (write)');
  expect(issuer.refreshes()).toEqual([]);
  await authorize(box, 'notes');
  expect(issuer.sent('/authorize').map(({ scope }) => scope)).toEqual(['read', 'read write']);
});
