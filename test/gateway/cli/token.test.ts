import { expect, test } from 'vitest';
import { sandbox } from '../../support/sandbox.ts';

test('--expires sets how long a token lasts, and needs its unit', async () => {
  const box = sandbox().configure({});
  const create = (expires) => box.run(['token', 'create', '--user', 'member-1', '--expires', expires]);
  expect(await create('90')).toMatchObject({ code: 2, stderr: expect.stringContaining('with its unit') });
  await create('90d');
  const [{ createdAt, expiresAt }] = await box.json(['token', 'list']);
  expect((Date.parse(expiresAt) - Date.parse(createdAt)) / 86_400_000).toBeCloseTo(90);
});
