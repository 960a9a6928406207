import { execFileSync, spawnSync } from 'node:child_process';
import { createServer, request as forward } from 'node:http';
import { createRequire } from 'node:module';
import { connect } from 'node:net';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { promisify } from 'node:util';
import { Agent } from 'undici';
import { describe, expect, test } from 'vitest';
import { createDispatcher } from '../../connectors/network.ts';
import { NoProxy } from '../../system/proxy-settings.ts';
import { isLinuxCi } from '../support/ci.js';
import { sandbox } from '../support/sandbox.ts';
import { listen, scriptedRemote } from '../support/scripted-remote.ts';

const lacksOpenssl = !isLinuxCi && spawnSync('openssl', ['version']).status !== 0;

/** Every server of these tests is on loopback. */
const NO_PROXY = '<-loopback>';

/** As company proxies do, it opens tunnels only to the port that is meant for TLS. */
async function startProxy(box, tlsPort) {
  const seen = [];
  const server = createServer((request, response) => {
    const { port, pathname: path } = new URL(request.url);
    const { method, headers } = request;
    seen.push({ port: Number(port), headers });
    const onward = forward({ host: '127.0.0.1', port, path, method, headers }, (answer) => {
      response.writeHead(answer.statusCode, answer.headers).flushHeaders();
      pipeline(answer, response, () => {});
    });
    request.pipe(onward.on('error', () => response.destroy()));
  }).on('connect', ({ url, headers }, socket) => {
    const port = Number(url.split(':')[1]);
    seen.push({ port, headers });
    if (port !== tlsPort) return socket.end('HTTP/1.1 403 Forbidden\r\n\r\n');
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    pipeline(socket, connect(port, '127.0.0.1'), socket, () => {});
  });
  return { seen, address: `127.0.0.1:${await listen(box, server)}` };
}

function privateCertificate(box) {
  const make = (name, ...more) => {
    const key = ['-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:prime256v1', '-nodes', '-keyout', `${name}.key`];
    const args = ['req', '-x509', ...key, '-out', `${name}.pem`, '-subj', `/CN=${name}`, '-days', '2', ...more];
    execFileSync('openssl', args, { cwd: box.home, stdio: 'ignore' });
  };
  make('ca');
  make('server', '-CA', 'ca.pem', '-CAkey', 'ca.key', '-addext', 'subjectAltName=IP:127.0.0.1');
  return { key: box.read('server.key'), cert: box.read('server.pem') };
}

describe.skipIf(lacksOpenssl)('with openssl', () => {
  test('a private CA, HTTPS_PROXY and NO_PROXY are honoured', async () => {
    const box = sandbox();
    const remote = await scriptedRemote(box, { tls: privateCertificate(box) });
    const proxy = await startProxy(box, remote.port);
    box.configure({ one: { url: remote.url } });
    const call = (env) => box.run(['call', 'mcp__one__run'], { env });
    const [ca, HTTPS_PROXY] = [join(box.home, 'ca.pem'), `http://me:p%40ss@${proxy.address}`];

    expect(await call({})).toMatchObject({ code: 1, stderr: expect.stringContaining('NODE_EXTRA_CA_CERTS') });
    expect(await call({ SSL_CERT_FILE: ca, HTTPS_PROXY, NO_PROXY: `${NO_PROXY}, 127.0.0.1` })).toMatchObject({
      stdout: 'ran\n',
    });
    expect(proxy.seen).toEqual([]);
    expect(await call({ NODE_EXTRA_CA_CERTS: ca, HTTPS_PROXY, NO_PROXY })).toMatchObject({ stdout: 'ran\n' });
    expect(proxy.seen[0]).toMatchObject({
      port: remote.port,
      headers: { 'proxy-authorization': `Basic ${btoa('me:p@ss')}` },
    });
  });
});

test('plain HTTP goes through http_proxy without a tunnel', async () => {
  const box = sandbox();
  const [remote, proxy] = [await scriptedRemote(box), await startProxy(box)];
  box.configure({ one: { url: remote.url } });
  const env = { http_proxy: `me:pass@${proxy.address}`, NO_PROXY };
  expect(await box.run(['call', 'mcp__one__run'], { env })).toMatchObject({ stdout: 'ran\n', stderr: '' });
  expect(proxy.seen).toHaveLength(remote.seen.length);
  expect(proxy.seen[0].headers).toMatchObject({
    host: `127.0.0.1:${remote.port}`,
    'proxy-authorization': `Basic ${btoa('me:pass')}`,
  });
});

test.each([undefined, 'other.test', '*', '*, <-loopback>'])(
  'with NO_PROXY=%s, loopback is reached directly',
  async (NO_PROXY) => {
    const box = sandbox();
    const port = await listen(
      box,
      createServer((_request, response) => response.end('here')),
    );
    const proxy = await startProxy(box);
    const dispatcher = createDispatcher({ HTTP_PROXY: proxy.address, NO_PROXY });
    box.onClose(() => dispatcher.destroy());
    for (const host of ['127.0.0.1', 'localhost']) {
      const { body } = await dispatcher.request({ origin: `http://${host}:${port}`, path: '/', method: 'GET' });
      expect(await body.text()).toBe('here');
    }
    expect(proxy.seen).toEqual([]);
  },
);

test('a bad proxy or CA setting is named, and its value is not shown', () => {
  expect(() => createDispatcher({ HTTPS_PROXY: 'http://me:hunter2@' })).toThrow(/^HTTPS_PROXY (?!.*hunter2)/);
  expect(() => createDispatcher({ http_proxy: 'ftp://127.0.0.1' })).toThrow(/^http_proxy /);
  expect(() => createDispatcher({ SSL_CERT_FILE: join(sandbox().home, 'absent.pem') })).toThrow(/SSL_CERT_FILE/);
});

test('a stream that is silent for 310 s stays open, directly and through a proxy', async () => {
  const box = sandbox();
  const waiting = [];
  const server = createServer((_request, response) => {
    response.flushHeaders();
    waiting.push(response);
  });
  const origin = `http://127.0.0.1:${await listen(box, server)}`;
  const dispatchers = [
    new Agent(),
    createDispatcher({}),
    createDispatcher({ HTTP_PROXY: (await startProxy(box)).address, NO_PROXY }),
  ];
  box.onClose(() => Promise.all(dispatchers.map((dispatcher) => dispatcher.destroy())));
  const responses = await Promise.all(dispatchers.map((one) => one.request({ origin, path: '/', method: 'GET' })));
  const texts = responses.map(({ body }) => body.text().catch(({ code }) => code));
  // The HTTP client keeps a clock of its own. That a default client is cut off shows that it was advanced.
  const clock = createRequire(import.meta.url)('undici/lib/util/timers.js');
  for (let second = 0; second < 310; second++) clock.tick(1000);
  for (const response of waiting) response.end('late');
  expect(await Promise.all(texts)).toEqual(['UND_ERR_BODY_TIMEOUT', 'late', 'late']);
});

test.each([
  ['10.0.0.0/8', '10.200.1.1', true],
  ['a.test, 192.168.1.77/24', '192.168.1.3', true],
  ['192.168.1.0/24', '192.168.2.3', false],
  ['fd00::/8', '[fd12::1]', true],
  ['[fd00::]/8', '[fe80::1]', false],
  ['fd00:0::1', '[fd00::1]', true],
  ['10.0.0.0/8', '10.example.test', false],
  ['10.0.0.0/33,10.0.0/8', '10.0.0.0', false],
  ['', '127.0.0.2', true],
  ['', '[::1]', true],
  ['<-loopback>', '[::1]', false],
])('NO_PROXY=%s has the address %s: %s', (value, hostname, isExempt) => {
  expect(new NoProxy(value).hasAddress(hostname)).toBe(isExempt);
});

test.each([
  ['127.0.0.0/24', 0],
  ['127.0.1.0/24', 1],
])('with the range %s in NO_PROXY, the proxy gets %i requests', async (range, proxied) => {
  const box = sandbox();
  const [remote, proxy] = [await scriptedRemote(box), await startProxy(box)];
  const dispatcher = createDispatcher({ HTTP_PROXY: proxy.address, NO_PROXY: `${NO_PROXY},${range}` });
  box.onClose(() => dispatcher.destroy());
  await dispatcher.request({ origin: new URL(remote.url).origin, path: '/', method: 'GET' });
  expect([remote.seen.length, proxy.seen.length]).toEqual([1, proxied]);
});

test('after a burst of requests, only 64 connections stay open', async () => {
  const box = sandbox();
  const waiting = [];
  const server = createServer({ keepAliveTimeout: 600_000 }, (_request, response) => {
    if (waiting.push(response) === 80) for (const one of waiting) one.end();
  });
  const origin = `http://127.0.0.1:${await listen(box, server)}`;
  const dispatcher = createDispatcher({});
  box.onClose(() => dispatcher.destroy());
  const request = async () => (await dispatcher.request({ origin, path: '/', method: 'GET' })).body.dump();
  await Promise.all(Array.from({ length: 80 }, request));
  await expect.poll(() => promisify(server.getConnections).call(server), { timeout: 10_000 }).toBe(64);
});
