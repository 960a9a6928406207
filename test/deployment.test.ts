// The Kubernetes manifests and the systemd unit, checked by those projects' own programs.
import { execFile, spawn, spawnSync } from 'node:child_process';
import { generateKeyPairSync } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, readFileSync, readlinkSync, renameSync, rmSync, symlinkSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test, vi } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { isLinuxCi } from './support/ci.js';
import { refusalOf } from './support/clients.ts';
import { database, freePort, hasPostgres } from './support/postgres.ts';
import { call } from './support/replicas.ts';
import { GATEWAY, ROOT, sandbox } from './support/sandbox.ts';
import { holding } from './support/team.ts';

const FOLDER = join(ROOT, 'examples/kubernetes');

/** False in CI on Linux regardless, so that a missing program fails there. */
function lacks(...programs) {
  const folders = process.env.PATH.split(delimiter);
  return !isLinuxCi && !programs.every((name) => folders.some((folder) => existsSync(join(folder, name))));
}

function manifest(file, kind) {
  return parseAllDocuments(readFileSync(join(FOLDER, file), 'utf8'))
    .map((document) => document.toJS())
    .find((one) => one.kind === kind);
}

test.skipIf(lacks('systemd-analyze'))('systemd finds nothing wrong with the unit', () => {
  const unit = join(ROOT, 'examples/colony-gateway.service');
  expect(spawnSync('systemd-analyze', ['verify', unit], { encoding: 'utf8' })).toMatchObject({ status: 0, stderr: '' });
});

test.skipIf(lacks('kube-apiserver', 'etcd', 'kubectl'))(
  'an API server accepts the manifests as restricted',
  async () => {
    const box = sandbox();
    const [etcd, peers, port] = [await freePort(), await freePort(), await freePort()];
    const start = (program, flags) => {
      const args = Object.entries(flags).map(([name, value]) => `--${name}=${value}`);
      const child = spawn(program, args, { cwd: box.root, env: box.env, stdio: 'ignore' });
      const exited = once(child, 'exit');
      box.onClose(() => (child.kill('SIGKILL'), exited));
    };
    const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
    const key = box.write('accounts.key', privateKey.export({ format: 'pem', type: 'sec1' }));
    const [clientUrl, peerUrl] = [etcd, peers].map((number) => `http://127.0.0.1:${number}`);
    start('etcd', {
      'listen-client-urls': clientUrl,
      'advertise-client-urls': clientUrl,
      'listen-peer-urls': peerUrl,
      'initial-advertise-peer-urls': peerUrl,
      'initial-cluster': `default=${peerUrl}`,
    });
    start('kube-apiserver', {
      'etcd-servers': clientUrl,
      'bind-address': '127.0.0.1',
      'advertise-address': '127.0.0.1',
      'endpoint-reconciler-type': 'none',
      'secure-port': port,
      'cert-dir': box.root,
      'token-auth-file': box.write('tokens.csv', 'test-token,tester,1,system:masters\n'),
      'service-account-issuer': 'https://127.0.0.1',
      'service-account-key-file': key,
      'service-account-signing-key-file': key,
      'service-cluster-ip-range': '10.0.0.0/24',
    });
    const access = [`--server=https://127.0.0.1:${port}`, '--token=test-token', '--insecure-skip-tls-verify'];
    const kubectl = (...args) => promisify(execFile)('kubectl', [...access, ...args], { env: box.env });
    await vi.waitFor(() => kubectl('get', '--raw=/readyz'), { timeout: 45_000, interval: 500 });

    const strictly = ['--validate=strict', '--warnings-as-errors'];
    expect((await kubectl('apply', '-k', FOLDER, ...strictly)).stdout).toContain('statefulset.apps/gateway created');
    const asRoot = '{"spec":{"template":{"spec":{"securityContext":{"runAsUser":0}}}}}';
    const patch = kubectl(
      '-n',
      'colony-gateway',
      'patch',
      'statefulset',
      'gateway',
      '-p',
      asRoot,
      '--warnings-as-errors',
    );
    await expect(patch).rejects.toThrow('PodSecurity');
  },
);

test.skipIf(!hasPostgres)("the pod's command passes its probes, and follows a ConfigMap that is swapped", async () => {
  const box = sandbox();
  const { data } = manifest('config.yaml', 'ConfigMap');
  const { containers, volumes } = manifest('gateway.yaml', 'StatefulSet').spec.template.spec;
  const [{ args, env, volumeMounts, startupProbe, livenessProbe, readinessProbe }] = containers;
  const { mountPath } = volumeMounts.find(({ name }) => name === 'config');
  const folder = join(box.root, mountPath);
  // The kubelet writes a new folder, points `..data` at it by a rename, and deletes the old folder.
  const deliver = (version, content) => {
    for (const { key, path } of volumes.find(({ name }) => name === 'config').configMap.items)
      box.write(join(folder, version, path), content[key]);
    const old = existsSync(join(folder, '..data')) && readlinkSync(join(folder, '..data'));
    symlinkSync(version, join(folder, '..data_tmp'));
    renameSync(join(folder, '..data_tmp'), join(folder, '..data'));
    if (old) rmSync(join(folder, old), { recursive: true });
  };
  deliver('..first', data);
  for (const name of ['servers.json', 'policy.json', 'teams']) symlinkSync(`..data/${name}`, join(folder, name));
  const { GATEWAY_HOME: _home, ...variables } = Object.fromEntries(env.map(({ name, value }) => [name, value]));
  Object.assign(box.env, variables, { GATEWAY_DATABASE_URL: await database(), MCP_PORT: '0' });
  const gateway = await box.listening([GATEWAY, ...args.slice(1).map((word) => word.replace(mountPath, folder))]);

  for (const { httpGet } of [startupProbe, livenessProbe, readinessProbe])
    expect((await fetch(new URL(httpGet.path, gateway.url))).status).toBe(200);
  const member = holding(
    gateway,
    (await box.json(['token', 'create', '--user', 'member-1', '--team', 'backend'])).token,
  );
  const refusal = async () => refusalOf((await call(member, 'community__colony_list_colonies')).result);
  expect(await refusal()).toBeUndefined();
  deliver('..second', { ...data, 'team-backend.json': '{}' });
  await expect.poll(refusal).toBe('APPROVAL_REQUIRED');
  await expect
    .poll(() => box.json(['audit', '--admin', '--tool', 'policy.change']))
    .toMatchObject([{ arguments: { file: 'teams/backend.json', removed: ['mcp::call'] } }]);
  gateway.child.kill();
  expect(await gateway.child.exited).toBe(0);
});
