import fc from 'fast-check';
import { expect, test } from 'vitest';
import { isWithinAny } from '../../../system/sandbox/grants.ts';
import { covers, formatHost, parseHostPattern } from '../../../system/sandbox/hosts.ts';
import { findMechanism } from '../../../system/sandbox/mechanism.ts';
import { seatbeltArguments } from '../../../system/sandbox/seatbelt.ts';
import { systemPaths } from '../../../system/sandbox/system-paths.ts';

test.each([
  ['example.com', 'example.com:443', true],
  ['Example.com.', 'example.COM:8080', true],
  ['example.com', 'api.example.com:443', false],
  ['*.example.com', 'a.b.example.com:443', true],
  ['*.example.com', 'example.com:443', false],
  ['*.example.com', 'a.example.com.evil.test:443', false],
  ['example.com:443', 'example.com:22', false],
  ['localhost:5432', '[::1]:5432', true],
  ['*', 'localhost:5432', false],
])('%s covers %s: %s', (pattern, destination, expected) => {
  expect(covers(parseHostPattern(pattern), parseHostPattern(destination))).toBe(expected);
});

test.each(['https://example.com', 'example.com/path', 'example.com:0', 'example.com:70000', 'a b', '[nope]', ''])(
  '%j is no host',
  (text) => expect(parseHostPattern(text)).toBeUndefined(),
);

test('a glob matches what its regular expression matches, and a pattern survives being printed', () => {
  const text = (...units) => fc.string({ unit: fc.constantFrom(...units), minLength: 1, maxLength: 6 });
  fc.assert(
    fc.property(text('a', 'b', '*'), text('a', 'b'), (glob, host) => {
      const pattern = parseHostPattern(glob);
      expect(covers(pattern, { host, port: 1 })).toBe(new RegExp(`^${glob.replaceAll('*', '.*')}$`).test(host));
      expect(parseHostPattern(formatHost(pattern))).toEqual(pattern);
    }),
    { seed: 20, numRuns: 1000 },
  );
});

test('on Windows, asking for a sandbox fails and says what to do', async () => {
  await expect(findMechanism({ network: [] }, '', 'win32')).rejects.toThrow(/needs macOS, or Linux.*WSL 2/);
});

test("a path cannot add to Seatbelt's profile, and a closed path comes after the grant above it", () => {
  const odd = '/Users/a/") (allow default) ("';
  const rules = [
    { path: odd, access: 'write' },
    { path: `${odd}/.gateway`, access: 'none' },
  ];
  const args = seatbeltArguments({ rules, cwd: '/', network: [{ host: 'localhost', port: 4000 }] });
  const profile = args.at(-1);
  expect(args.slice(0, 4)).toEqual(['-D', `PATH1=${odd}`, '-D', `PATH2=${odd}/.gateway`]);
  expect(profile).not.toContain('allow default');
  expect(profile).toMatch(/\(allow file-read\* file-write\*.*"PATH1"[^]*\(deny file-read\* file-write\* .*"PATH2"/);
  expect(profile.match(/remote ip "[^"]*"/g)).toEqual(['remote ip "localhost:4000"']);
});

const onPosix = test.skipIf(process.platform === 'win32');

onPosix('on macOS, a working folder that is closed cannot be listed', () => {
  const rules = [{ path: '/Users/a/.gateway', access: 'none' }];
  const parametersFor = (cwd) => seatbeltArguments({ rules, cwd, network: [] }).join('\n');
  expect(parametersFor('/Users/a/project')).toContain('=/Users/a/project');
  expect(parametersFor('/Users/a/.gateway/backups')).not.toContain('backups');
});

onPosix.each(['/opt/homebrew', '/usr/local'])(
  "on macOS, the programs in %s are open and its services' files are not",
  (prefix) => {
    const isOpen = (path) => isWithinAny(`${prefix}/${path}`, systemPaths('darwin'));
    const open = ['bin/node', 'Cellar/node/24.0.0/bin/node', 'etc/openssl@3/cert.pem'];
    const closed = ['var/postgresql@17/base', 'etc/redis.conf', 'etc/openssl@3/private/key.pem'];
    expect([...open, ...closed].filter(isOpen)).toEqual(open);
  },
);
