import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { sandbox } from '../../support/sandbox.ts';

function ancestorsOf(pid) {
  const parent = Number(/^PPid:\s+(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1]);
  return parent === 0 ? [] : [parent, ...ancestorsOf(parent)];
}

test.skipIf(process.platform !== 'linux')(
  'the background gateway is no descendant of the link that started it',
  async () => {
    const box = sandbox().configure({});
    const link = box.spawn(['stdio']);
    link.stdin.write(`${JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'ping' })}\n`);
    await expect.poll(() => link.output.stdout).toContain('"id":1');
    const { pid, mode } = await box.json(['status']);
    expect(mode).toBe('background');
    expect(ancestorsOf(link.pid)).toContain(process.pid);
    await expect.poll(() => ancestorsOf(pid)).not.toContain(link.pid);
  },
);
