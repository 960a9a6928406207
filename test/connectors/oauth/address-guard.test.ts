// Every resolver here is a stand-in, and nothing connects.
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { AddressGuard, zoneOf } from '../../../connectors/oauth/address-guard.ts';
import { guardedLookup, pinned } from '../../../connectors/oauth/guarded-fetch.ts';

const NAMES = {
  'public.test': ['203.0.113.7'],
  'private.test': ['10.0.0.7'],
  'loopback.test': ['::1'],
  'mixed.test': ['203.0.113.7', '127.0.0.1'],
  'link-local.test': ['169.254.0.7'],
};
const resolve = async (host) => NAMES[host] ?? Promise.reject(new Error('No such name.'));
const lookup = async (host) => (await resolve(host)).map((address) => ({ address, family: 4 }));
const check = async (server, url) => (await AddressGuard.for(new URL(server), resolve)).check(new URL(url));

test.each([
  ['public', '203.0.113.7 2001:db8::1 172.32.0.1 64:ff9b::cb00:7107'],
  ['private', '10.1.2.3 172.31.0.1 192.168.0.1 100.64.0.1 fd12::1 ::ffff:a00:1 64:ff9b::a00:1'],
  ['loopback', '127.0.0.1 127.9.9.9 ::1 ::ffff:127.0.0.1 64:ff9b::7f00:1'],
  ['forbidden', '0.0.0.0 :: 169.254.0.7 ::ffff:a9fe:7 fe80::1 fe80::1%eth0 224.0.0.1 ::7f00:1 nonsense'],
])('%s addresses', (zone, addresses) => {
  expect(addresses.split(' ').filter((address) => zoneOf(address) !== zone)).toEqual([]);
});

test.each([
  ['public.test', 'private.test loopback.test mixed.test localhost localhost. app.localhost 0x7f.1 2130706433 [::1]'],
  ['unresolved.test', 'private.test 127.0.0.1'],
  ['mixed.test', 'private.test 127.0.0.1'],
  ['private.test', 'loopback.test 127.0.0.1'],
  ['localhost', 'link-local.test 0.0.0.0'],
])('%s may not lead to %s', async (server, hosts) => {
  for (const host of hosts.split(' '))
    await expect(check(`https://${server}`, `https://${host}`)).rejects.toThrow('does not go there');
});

test.each([
  ['https://public.test', 'https://unresolved.test'],
  ['https://private.test', 'https://10.9.9.9'],
  ['https://private.test', 'https://public.test'],
  ['http://localhost', 'http://[::1]:8080'],
])('%s may lead to %s', async (server, url) => {
  await expect(check(server, url)).resolves.toBeUndefined();
});

test.each([
  ['http://public.test', 'https://public.test'],
  ['http://loopback.test', 'https://public.test'],
  ['http://localhost', 'http://public.test'],
  ['http://localhost', 'file:///key'],
])('from %s to %s needs HTTPS', async (server, url) => {
  await expect(check(server, url)).rejects.toThrow('OAuth needs HTTPS');
});

test('the addresses that would be connected to are checked too', async () => {
  const guarded = promisify(guardedLookup('public', lookup));
  expect(await guarded('public.test', {})).toBe('203.0.113.7');
  expect(await guarded('public.test', { all: true })).toEqual(await lookup('public.test'));
  await expect(guarded('mixed.test', {})).rejects.toThrow('a loopback address');
  await expect(guarded('unresolved.test', {})).rejects.toThrow('No such name');
});

test('a name keeps its first answer, but not a failure', async () => {
  const answers = ['unresolved.test', 'loopback.test', 'public.test'];
  const steady = pinned(() => lookup(answers.shift()));
  await expect(steady('shifty.test')).rejects.toThrow('No such name');
  expect([await steady('shifty.test'), await steady('shifty.test')]).toEqual(
    Array(2).fill(await lookup('loopback.test')),
  );
});
