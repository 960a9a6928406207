import { symlinkSync } from 'node:fs';
import { dirname, join, posix, win32 } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { ConfigLoader } from '../../config/load.ts';
import { locate, userFolder } from '../../config/locations.ts';
import { safeUserName } from '../../config/variables.ts';
import { FileWatcher } from '../../config/watch.ts';
import { ProtectedPaths } from '../../policy/protected-paths.ts';
import { Secrets } from '../../system/secrets.ts';
import { canLink } from '../support/links.ts';
import { sandbox } from '../support/sandbox.ts';

function resolver(entry) {
  const box = sandbox().configure({ a: entry });
  const [locations, watcher, secrets] = [locate(undefined, box.home), new FileWatcher(() => {}), new Secrets()];
  watcher.close();
  const resolve = (user, key) =>
    new ConfigLoader(
      locations,
      watcher,
      secrets,
      () => undefined,
      () => key,
    )
      .load({ user, teams: [], env: {}, workspace: undefined, isMember: true })
      .configuredServers.get('a');
  return { locations, secrets, resolve };
}

test('no name escapes a path, a URL or a header, and no two names become one', () => {
  const unit = fc.constantFrom(...'./\\%2E-@ "\'$;:?#~éa'.split(''), '😀');
  const name = fc.string({ unit, minLength: 1, maxLength: 5 });
  fc.assert(
    fc.property(name, name, (one, other) => {
      const safe = safeUserName(one);
      expect(safe).toMatch(/^[\w%][\w%.@-]*~?$/);
      for (const paths of [posix, win32]) expect(paths.basename(paths.join('/data', safe))).toBe(safe);
      expect(new URL(`https://example.com/users/${safe}/mcp`).pathname).toBe(`/users/${safe}/mcp`);
      expect(safeUserName(other) === safe).toBe(one === other);
    }),
    { seed: 23, numRuns: 2000, examples: [['..', '%2E%2E']] },
  );
  expect(safeUserName('first.last@example.com')).toBe('first.last@example.com');
});

test('each member gets their own values, under one identity', () => {
  const env = { DATA: '${userData}', KEY: '${userSecret:KEY}' };
  const { resolve, locations, secrets } = resolver({ command: 'x', args: ['${user}', '${userData}'], env });
  const [one, other] = [resolve('../member-1', 'drop-table-users').server, resolve('member-2').server];
  expect(one.target).toMatchObject({ args: ['%2E.%2Fmember-1', one.userData], ownFolders: { write: [one.userData] } });
  expect(dirname(dirname(one.userData))).toBe(userFolder(locations, '../member-1'));
  expect([one.target.env.KEY, other.userSecrets.missing]).toEqual(['drop-table-users', ['KEY']]);
  expect([one.identity === other.identity, one.fingerprint === other.fingerprint]).toEqual([true, false]);
  // A member must not be able to hide text from an approver by making it their key.
  expect(secrets.mask('drop-table-users')).toBe('drop-table-users');
});

test.each([
  [{ command: '${userSecret:KEY}' }, 'a-good-key', /only in an entry's/],
  [{ command: 'x', cwd: '/srv/${userSecret:KEY}' }, 'a-good-key', /only in an entry's/],
  [{ command: 'x', args: ['${userSecret:KEY}'] }, '--allow-all', /not safe in an argument/],
  [{ command: 'sh', args: ['-c', 'x ${userSecret:KEY}'] }, 'key; other', /not safe in an argument/],
  [{ command: 'x', env: { NAME: '${user}' }, scope: 'shared' }, '', /no two users may share/],
  [{ url: 'https://example.com', headersCommand: 'headers ${user}' }, '', /GATEWAY_USER/],
])('%j is refused', (entry, key, reason) => {
  expect(resolver(entry).resolve('member-1', key).unusable.reason).toMatch(reason);
});

test('a key stays one part of a URL, and a headers command is told the user', () => {
  const entry = { url: 'https://example.com/${userSecret:KEY}/mcp', headersCommand: 'headers' };
  const { target } = resolver(entry).resolve('a "member"', '../../admin?x').server;
  expect([target.url, target.headersCommand.env]).toEqual([
    'https://example.com/..%2F..%2Fadmin%3Fx/mcp',
    { GATEWAY_USER: 'a%20%22member%22' },
  ]);
});

test.runIf(canLink)("a server's own data folder is not among the gateway's files, but no path may leave it", () => {
  const { resolve, locations } = resolver({ command: 'x', args: ['${userData}'] });
  const [{ userData }, other] = [resolve('member-1').server, resolve('member-2').server];
  symlinkSync(locations.home, join(userData, 'link'));
  const isProtected = (path) =>
    new ProtectedPaths([locations.home]).findIn({ path }, { isLocal: true, bases: [userData], userData }, 'write') !==
    undefined;
  expect([userData, join(userData, 'notes.txt'), 'notes.txt'].filter(isProtected)).toEqual([]);
  const outside = [`${userData}/../../../../policy.json`, 'link/policy.json', `${userData}/link/env`, other.userData];
  expect(outside.filter(isProtected)).toEqual(outside);
});

test("a header that is made from a member's key is redacted only for its server, and the operator's secret everywhere", () => {
  const headers = { 'x-api-key': 'operators-7f3a9c2e41' };
  const { resolve, secrets } = resolver({ url: 'https://user:${userSecret:KEY}@example.com/mcp', headers });
  const { target, userSecrets } = resolve('member-1', 'drop-table-users').server;
  const encoded = target.headers.authorization.slice('Basic '.length);
  expect([secrets.mask(encoded), secrets.redact(encoded)]).toEqual([encoded, encoded]);
  expect(secrets.forServer(userSecrets.values).redact(encoded)).toBe('[redacted]');
  expect(secrets.redact(headers['x-api-key'])).toBe('[redacted]');
});
