import { join } from 'node:path';
import fc from 'fast-check';
import { sql } from 'kysely';
import { expect, test } from 'vitest';
import { appender } from '../../store/appender.ts';
import { Store } from '../../store/store.ts';
import { sandbox } from '../support/sandbox.ts';

test('rows arrive whole and in order, however many there are and whichever values they share', async () => {
  const box = sandbox();
  const create = (database) => sql`create table notes (id integer primary key, a, b, c)`.execute(database);
  const store = await Store.open(join(box.home, 'test.db'), [{ owner: 'notes', migrations: [create] }]);
  const notes = appender(store, 'notes', ['a', 'b', 'c']);
  box.onClose(() => (notes.close(), store.close()));
  const column = fc.array(fc.constantFrom(null, 1.5, "it's", '?'), { minLength: 1, maxLength: 3 });
  await fc.assert(
    fc.asyncProperty(fc.tuple(column, column, column), fc.nat(100), async (columns, count) => {
      const rows = Array.from({ length: count }, (_, at) => columns.map((values) => values[at % values.length]));
      await store.tables().deleteFrom('notes').execute();
      await notes.append(rows);
      const stored = await store.tables().selectFrom('notes').select(['a', 'b', 'c']).orderBy('id').execute();
      expect(stored.map(Object.values)).toEqual(rows);
    }),
    { seed: 20260728, numRuns: 60, examples: [[[['?'], [null], [1.5]], 64]] },
  );
});
