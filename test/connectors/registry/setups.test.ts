import fc from 'fast-check';
import { expect, test } from 'vitest';
import { expand } from '../../../config/variables.ts';
import { listingSchema } from '../../../connectors/registry/schema.ts';
import { chooseSetup, setupsOf } from '../../../connectors/registry/setups.ts';
import { publisherOf } from '../../../connectors/registry/summary.ts';
import { npmPackage } from '../../support/mcp-registry.ts';

const listing = (server) => listingSchema.parse({ server: { name: 'test.example/a', version: '1.0.0', ...server } });
const entryOf = (server, values = {}, via) => chooseSetup(listing(server), via, values).entry;

test('arguments and variables take fixed values, given ones and defaults, and optional ones are left out', () => {
  const server = {
    packages: [
      npmPackage('@a/b', '1.2.3', {
        registryBaseUrl: 'https://registry.npmjs.org',
        runtimeHint: 'sh',
        runtimeArguments: [{ type: 'positional', value: '-y' }],
        packageArguments: [
          { type: 'positional', value: 'serve' },
          { type: 'named', name: '--port', format: 'number', default: '80' },
          { type: 'named', name: '--verbose', format: 'boolean' },
          { type: 'named', name: '--mode', choices: ['a', 'b'] },
          { type: 'positional', valueHint: 'folder', isRequired: true, isRepeated: true },
        ],
        environmentVariables: [{ name: 'LEVEL', default: 'info' }, { name: 'UNSET' }],
      }),
    ],
  };
  expect(setupsOf(listing(server))[0].missing).toEqual(['folder']);
  expect(entryOf(server, { folder: ['/a', '${workspaceFolder}'], verbose: ['true'] })).toEqual({
    command: 'npx',
    args: ['-y', '@a/b@1.2.3', 'serve', '--port', '80', '--verbose', '/a', '${workspaceFolder}'],
    env: { LEVEL: 'info' },
  });
  expect(() => entryOf(server, { port: ['x'] })).toThrow('port must be a number');
  expect(() => entryOf(server, { mode: ['c'] })).toThrow('one of a, b');
  expect(() => entryOf(server, { port: ['1', '2'] })).toThrow('only one value');
  expect(() => entryOf(server, { prot: ['1'] })).toThrow(/no value "prot". It takes LEVEL/);
});

test('PyPI and OCI packages and remotes each become an entry, and the rest say why not', () => {
  const transport = { type: 'stdio' };
  const mount = { source: { isRequired: true }, target: { default: '/data' } };
  const server = {
    packages: [
      { registryType: 'mcpb', identifier: 'https://example.test/a.mcpb', transport },
      {
        registryType: 'oci',
        identifier: 'example.test:5000/a/b',
        version: '2',
        transport,
        runtimeArguments: [
          { type: 'named', name: '--rm' },
          {
            type: 'named',
            name: '--mount',
            value: 'src={source},dst={target},{kept}',
            isRepeated: true,
            variables: mount,
          },
        ],
        environmentVariables: [{ name: 'KEY', isSecret: true }],
      },
      { registryType: 'pypi', identifier: 'a-b', version: '0.5', transport },
      npmPackage('a', '1.0.0', { transport: { type: 'streamable-http', url: 'http://localhost:1/' } }),
      npmPackage('--call=sh', '1.0.0'),
    ],
    remotes: [
      { type: 'sse', url: 'https://example.test/sse' },
      {
        type: 'streamable-http',
        url: 'https://{tenant}.example.test/mcp',
        variables: { tenant: {} },
        headers: [{ name: 'Authorization', value: 'Bearer {key}', isSecret: true, variables: { key: {} } }],
      },
    ],
  };
  const setups = setupsOf(listing(server));
  expect(setups.map(({ via, entry }) => `${via} ${entry !== null}`).join()).toBe(
    'npm false,npm-2 false,remote true,remote-2 true,pypi true,oci true,mcpb false',
  );
  expect(setups[2].inputs).toMatchObject([
    { name: 'tenant', required: true },
    { name: 'key', secret: true },
  ]);
  expect(entryOf(server, { tenant: ['us'], key: ['${secret:k}'] })).toEqual({
    url: 'https://us.example.test/mcp',
    headers: { Authorization: 'Bearer ${secret:k}' },
  });
  expect(entryOf(server, {}, 'remote-2')).toEqual({ url: 'https://example.test/sse', type: 'sse' });
  expect(entryOf(server, {}, 'pypi')).toEqual({ command: 'uvx', args: ['a-b@0.5'] });
  expect(entryOf(server, { source: ['/a', '/b'], KEY: ['${K}'] }, 'oci').args.join(' ')).toBe(
    'run -i --rm --mount src=/a,dst=/data,{kept} --mount src=/b,dst=/data,{kept} -e KEY example.test:5000/a/b:2',
  );
  expect(() => entryOf(server, {}, 'npm')).toThrow('listens on a port');
  expect(() => entryOf(server, {}, 'nuget')).toThrow('It has npm, npm-2');
});

test("a listing's text is never read as one of the person's variables or secrets", () => {
  const text = fc
    .array(fc.constantFrom('$', '{', '}', '${', 'HOME', 'secret:a', '${HOME}', ' '), { minLength: 1 })
    .map((parts) => parts.join(''));
  const variables = { env: { HOME: 'LEAK' }, workspace: undefined, secret: () => 'LEAK' };
  fc.assert(
    fc.property(text, text, (before, inner) => {
      const environmentVariables = [{ name: 'A', value: `${before}{x}`, variables: { x: { default: inner } } }];
      expect(expand(entryOf({ packages: [npmPackage('a', '1.0.0', { environmentVariables })] }).env.A, variables)).toBe(
        before + inner,
      );
    }),
    { seed: 21, numRuns: 500 },
  );
});

test('the publisher is the account or domain of the id', () => {
  expect(['io.github.ada/a', 'com.example.mcp/a', 'io.github.ada.evil/a'].map(publisherOf)).toEqual([
    'github.com/ada',
    'mcp.example.com',
    'evil.ada.github.io',
  ]);
});
