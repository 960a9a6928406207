import { lookup } from 'node:dns/promises';
import { once } from 'node:events';
import { type IncomingMessage, request as httpRequest } from 'node:http';
import { request as httpsRequest } from 'node:https';
import { BlockList, connect, type Socket } from 'node:net';
import { networkInterfaces } from 'node:os';
import { urlToHttpOptions } from 'node:url';
import type { Environment } from '../environment.ts';
import { NoProxy, proxyAddress, proxyVariable } from '../proxy-settings.ts';
import { type Destination, formatHost } from './hosts.ts';

/** The destination is this machine, or a link-local address such as a cloud's metadata service. */
export class LocalDestination extends Error {}

function localAddresses(): BlockList {
  const list = new BlockList();
  for (const [network, bits] of [
    ['0.0.0.0', 8],
    ['127.0.0.0', 8],
    ['169.254.0.0', 16],
  ] as const)
    list.addSubnet(network, bits);
  for (const [network, bits] of [
    ['::', 127],
    ['fe80::', 10],
    ['fd00:ec2::', 32],
  ] as const)
    list.addSubnet(network, bits, 'ipv6');
  for (const { address, family } of Object.values(networkInterfaces()).flatMap((addresses) => addresses ?? []))
    list.addAddress(address, family === 'IPv6' ? 'ipv6' : 'ipv4');
  return list;
}

async function tunnelThrough(proxy: URL, destination: Destination): Promise<Socket> {
  const { auth, ...options } = urlToHttpOptions(proxy);
  const path = formatHost(destination);
  const headers = {
    host: path,
    ...(auth && { 'proxy-authorization': `Basic ${Buffer.from(auth).toString('base64')}` }),
  };
  const request = proxy.protocol === 'https:' ? httpsRequest : httpRequest;
  const asking = request({ ...options, method: 'CONNECT', path, headers, agent: false }).end();
  const [{ statusCode }, socket, head] = (await once(asking, 'connect')) as [IncomingMessage, Socket, Buffer];
  if (statusCode !== 200) {
    socket.destroy();
    throw new Error(`The proxy answered ${statusCode}`);
  }
  socket.unshift(head);
  return socket;
}

/**
 * Connects on a confined program's behalf, through the proxy that `env` names, if any. Anyone can point a name at this
 * machine, so unless `mayBeLocal` the addresses are checked, and only the checked ones are used.
 */
export async function connectTo(destination: Destination, mayBeLocal: boolean, env: Environment): Promise<Socket> {
  const { host, port } = destination;
  const proxy = proxyAddress(env, 'https_proxy') || proxyAddress(env, 'http_proxy');
  if (proxy && !new NoProxy(proxyVariable(env, 'no_proxy')).hasHost(host))
    return tunnelThrough(new URL(proxy), destination);
  const addresses = await lookup(host, { all: true });
  const local = mayBeLocal ? undefined : localAddresses();
  if (addresses.some(({ address, family }) => local?.check(address, family === 6 ? 'ipv6' : 'ipv4')))
    throw new LocalDestination();
  const socket = connect({
    host,
    port,
    allowHalfOpen: true,
    autoSelectFamily: true,
    lookup: (_host, _options, done) => done(null, addresses),
  });
  await once(socket, 'connect');
  return socket;
}
