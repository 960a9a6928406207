import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { vi } from 'vitest';
import { isLinuxCi } from './ci.js';
import { ROOT } from './sandbox.ts';

const binary = [...(process.env.PATH ?? '').split(delimiter), '/usr/sbin']
  .map((folder) => join(folder, 'nginx'))
  .find((file) => existsSync(file));

/** True in CI on Linux regardless, so that a missing nginx fails there. */
export const hasNginx = Boolean(binary || isLinuxCi);

/** Runs examples/nginx.conf with only its ports changed. `ports` are its own, and then the two replicas'. */
export async function exampleBalancer(box, ports) {
  if (!binary) throw new Error('nginx is not on PATH or in /usr/sbin. Install its package.');
  const example = readFileSync(join(ROOT, 'examples/nginx.conf'), 'utf8');
  const temporary = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map((kind) => `${kind}_temp_path ${kind};`);
  const file = box.write(
    join(box.root, 'nginx/nginx.conf'),
    `daemon off; master_process off; pid nginx.pid; events {}
    http { access_log off; ${temporary.join(' ')}
    ${example.replaceAll(/(?<=127\.0\.0\.1:)930(\d)/g, (_port, at) => ports[at])} }`,
  );
  const child = spawn(binary, ['-p', dirname(file), '-c', file, '-e', 'error.log'], { stdio: 'ignore' });
  const closed = once(child, 'close');
  box.onClose(() => (child.kill('SIGKILL'), closed));
  await vi.waitFor(() => {
    if (!existsSync(join(dirname(file), 'nginx.pid')))
      throw new Error(`nginx did not start:\n${box.read(join(dirname(file), 'error.log'))}`);
  }, 20_000);
}
