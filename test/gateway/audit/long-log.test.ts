import { join } from 'node:path';
import Database from 'better-sqlite3';
import { expect, test } from 'vitest';
import { sandbox } from '../../support/sandbox.ts';

const ROWS = 5000;

function fill(box) {
  new Database(join(box.home, 'gateway.db'))
    .exec(
      `with recursive counter(n) as (select 1 union all select n + 1 from counter where n < ${ROWS})
       insert into audit (time, duration, user_name, kind, server, tool, arguments, outcome)
       select ${Date.now()} + n, 1, 'person', 'call', 's' || (n % 2), 't', '{"n":' || n || '}', 'ok' from counter`,
    )
    .close();
}

const numbers = (rows) => rows.map((row) => row.arguments.n);
const countdown = (from, length, step = 1) => Array.from({ length }, (_, at) => from - at * step);

test('a log of several pages is printed as one array, newest first, with each row once', async () => {
  const box = sandbox();
  box.configure({});
  const { token } = await box.json(['token', 'create', '--user', 'ops', '--operator']);
  const gateway = await box.serve();
  expect((await box.run(['audit', '--json'])).stdout).toBe('[]\n');
  fill(box);

  const { stdout } = await box.run(['audit', '--json', '--limit', '1000000']);
  expect(numbers(JSON.parse(stdout))).toEqual(countdown(ROWS, ROWS));
  expect(stdout).toBe(`${JSON.stringify(JSON.parse(stdout), null, 2)}\n`);
  expect(numbers(await box.json(['audit', '--limit', '2100', '--server', 's0']))).toEqual(countdown(ROWS, 2100, 2));
  const response = await fetch(new URL('/api/audit', gateway.url), { headers: { authorization: `Bearer ${token}` } });
  expect(numbers(await response.json())).toEqual(countdown(ROWS, ROWS));
});
