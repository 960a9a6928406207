import { execFileSync, spawnSync } from 'node:child_process';
import { createServer } from 'node:http';
import { connect as connectSocket } from 'node:net';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { Agent, request } from 'undici';
import { expect, test } from 'vitest';
import { isLinuxCi } from '../../support/ci.js';
import { connect, refusalOf, textOf } from '../../support/clients.ts';
import { approve, authorize, startAuthorize } from '../../support/oauth/person.ts';
import { protectedServer } from '../../support/oauth/protected-server.ts';
import { scene } from '../../support/oauth/scene.ts';
import { scriptedIssuer } from '../../support/oauth/scripted-issuer.ts';
import { sandbox } from '../../support/sandbox.ts';
import { listen } from '../../support/scripted-remote.ts';

const lacksOpenssl = !isLinuxCi && spawnSync('openssl', ['version']).status !== 0;

/** A BROWSER that notes its arguments, among which is one that a shell would act on. */
function noteBrowser(box) {
  const script = box.write(
    'a browser.cjs',
    `require('fs').appendFileSync(__dirname + '/opened', JSON.stringify(process.argv.slice(2)))`,
  );
  box.env.BROWSER = `"${process.execPath}" "${script}" $(false)&`;
  return () => box.read('opened');
}

test('a 401 shows as needs-auth, only authorize opens a browser, and a step-up asks for the union', async () => {
  const { box, issuer, server, call } = await scene({});
  const opened = noteBrowser(box);
  const gateway = await box.serve();
  const client = await connect(box, { to: gateway });
  expect(textOf(await client.call('mcp__notes__read'))).toContain('`gateway authorize notes`');
  const [status, doctor, called] = await Promise.all([box.serverStatus('notes'), box.run(['doctor']), call()]);
  expect(status).toMatchObject({ state: 'needs-auth', auth: 'oauth' });
  for (const text of [doctor.stdout, called.stderr]) expect(text).toContain('`gateway authorize notes`');
  expect([opened(), issuer.seen]).toEqual(['', []]);

  const { link, result } = await startAuthorize(box, 'notes', []);
  await expect.poll(opened).toBe(JSON.stringify(['$(false)&', link]));
  await fetch(await approve(link));
  expect(await result).toMatchObject({ code: 0 });

  const refused = await client.call('mcp__notes__write');
  expect([refusalOf(refused), textOf(refused)]).toEqual([
    'AUTH_REQUIRED',
    expect.stringMatching(/\(write\).*`gateway authorize notes`/),
  ]);
  expect(textOf(await client.call('mcp__notes__read'))).toBe('read done');
  server.metadata.scopes_supported = [];
  expect(await authorize(box, 'notes')).toMatchObject({ code: 0, query: { scope: 'read write' } });
  expect(textOf(await client.call('mcp__notes__write'))).toBe('write done');
  expect(opened()).toBe(JSON.stringify(['$(false)&', link]));
  expect(JSON.stringify([server.seen, issuer.seen])).not.toContain(gateway.token);
});

test('a token follows no redirect to another origin, and does not move with the entry', async () => {
  const { box, issuer, server } = await scene();
  const other = await protectedServer(box, issuer);
  const client = await connect(box, { to: await box.serve() });
  await authorize(box, 'notes');
  server.intercept = (_request, response) => response.writeHead(307, { location: other.url }).end();
  expect(textOf(await client.call('mcp__notes__read'))).toContain('redirects to');
  expect(other.seen).toEqual([]);

  box.configure({ notes: { url: other.url } });
  await expect.poll(async () => refusalOf(await client.call('mcp__notes__read'))).toBe('AUTH_REQUIRED');
  expect(new Set(other.seen.map(({ token }) => token))).toEqual(new Set([undefined]));
});

test('a link expires', async () => {
  const { box, issuer } = await scene(undefined, { limits: { signInTimeout: '200ms' } });
  const { link, result } = await startAuthorize(box, 'notes');
  expect(await result).toMatchObject({ code: 1, stderr: expect.stringContaining('not used within 200ms') });
  await expect(fetch(await approve(link))).rejects.toThrow('fetch failed');
  expect(issuer.sent('/token')).toEqual([]);
});

test('in a running gateway, a link ends with a newer one, with Ctrl-C, or with a refusal', async () => {
  const { box } = await scene();
  await box.serve();
  const first = await startAuthorize(box, 'notes');
  expect(first.child.output.stderr).toContain('within 5 minutes');
  const second = await startAuthorize(box, 'notes');
  expect(await first.result).toMatchObject({ code: 1, stderr: expect.stringContaining('A newer link') });
  second.child.kill('SIGINT');
  await second.result;
  await expect.poll(() => fetch(second.query.redirect_uri).catch(() => 'closed')).toBe('closed');
  const refused = await authorize(box, 'notes', { alter: (query) => query.set('error', 'denied\u001b[2J') });
  expect(refused).toMatchObject({ code: 1, page: expect.stringContaining('The issuer refused: denied') });
  expect(refused.stderr).not.toContain('\u001b');
});

test.skipIf(lacksOpenssl)('with openssl: OAuth traffic honours a private CA and HTTPS_PROXY', async () => {
  const box = sandbox();
  const key = ['-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:prime256v1', '-nodes', '-keyout', 'key.pem'];
  const names = ['-subj', '/CN=private', '-addext', 'subjectAltName=IP:127.0.0.1'];
  execFileSync('openssl', ['req', '-x509', ...key, ...names, '-out', 'ca.pem'], { cwd: box.home, stdio: 'ignore' });
  const tls = { key: box.read('key.pem'), cert: box.read('ca.pem') };
  const issuer = await scriptedIssuer(box, { tls });
  const server = await protectedServer(box, issuer, { tls });
  const tunnels = [];
  const proxy = createServer().on('connect', ({ url }, socket) => {
    tunnels.push(Number(url.split(':')[1]));
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    pipeline(socket, connectSocket(tunnels.at(-1), '127.0.0.1'), socket, () => {});
  });
  const env = {
    SSL_CERT_FILE: join(box.home, 'ca.pem'),
    HTTPS_PROXY: `127.0.0.1:${await listen(box, proxy)}`,
    NO_PROXY: '<-loopback>',
  };
  box.configure({ notes: { url: server.url, auth: 'oauth' } });

  expect((await box.run(['authorize', 'notes', '--no-browser'])).stderr).toContain('NODE_EXTRA_CA_CERTS');
  const { link, result } = await startAuthorize(box, 'notes', undefined, { env });
  const { headers } = await request(link, { dispatcher: new Agent({ connect: { ca: tls.cert } }), reset: true });
  await fetch(headers.location);
  expect(await result).toMatchObject({ code: 0 });
  expect(issuer.seen.map(({ path }) => path)).toEqual([issuer.metadataPath, '/register', '/authorize', '/token']);
  expect(tunnels.filter((port) => port === issuer.port)).toHaveLength(3);
});
