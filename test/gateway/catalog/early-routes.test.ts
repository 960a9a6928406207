import fc from 'fast-check';
import { expect, test } from 'vitest';
import { RoutingTable } from '../../../gateway/catalog/routing-table.ts';
import { Json } from '../../../protocol/json.ts';

const word = (...units) => fc.string({ unit: fc.constantFrom(...units), minLength: 1, maxLength: 4 });
const server = fc.record({
  tools: fc.uniqueArray(word('a', 'b', '__', '.', 'mcp__', 'a-long-name'), { maxLength: 6 }),
  keepsNames: fc.boolean(),
});
const servers = fc.dictionary(word('a', 'b', '__', 'a-long-name'), server, { maxKeys: 6 });
const naming = fc.constantFrom({ prefix: 'mcp__', maxLength: 32 }, { prefix: '', maxLength: 32, shortensServer: true });

test('a name leads to the same tool before and after the whole table is built', () => {
  const property = fc.property(servers, naming, (given, names) => {
    const by = (make) => new Map(Object.entries(given).map(([name, one]) => [name, make(one, name)]));
    const source = {
      names,
      bindings: by(({ keepsNames }, name) => ({ server: { name, keepsNames } })),
      configuredServers: by(({ keepsNames }) => ({ written: { entry: { namespace: !keepsNames } } })),
      catalogs: by(({ tools }) => ({ tools: tools.map((name) => Json.of({ name })) })),
    };
    for (const [listed, { definition }] of new RoutingTable(source).routes('tools'))
      expect(new RoutingTable(source).route('tools', listed).definition).toBe(definition);
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});
