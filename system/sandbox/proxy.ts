import { createServer, type IncomingMessage, request, type ServerResponse } from 'node:http';
import type { Server, Socket } from 'node:net';
import { pipeline } from 'node:stream';
import { connect as connectTls } from 'node:tls';
import type { Environment } from '../environment.ts';
import { errorText } from '../error-text.ts';
import { connectTo, LocalDestination } from './connect.ts';
import { covers, type Destination, formatHost, type HostPattern, isGlob, parseHostPattern } from './hosts.ts';

const MAX_CONNECTIONS = 256;

class Blocked extends Error {}

function destinationOf(text: string): Destination {
  const pattern = parseHostPattern(text);
  if (pattern?.port === undefined || isGlob(pattern)) throw new Blocked('This is not a host and a port.');
  return { host: pattern.host, port: pattern.port };
}

function ignore(): void {}

function join(inside: Socket, outside: Socket): void {
  pipeline(inside, outside, ignore);
  pipeline(outside, inside, ignore);
}

/** One sandbox's only way to the network. It runs in the gateway, and connects only to the granted hosts. */
export class SandboxProxy {
  readonly #listeners: Server[] = [];
  readonly #sockets = new Set<Socket>();
  readonly #http = createServer({ requestTimeout: 0 });
  #isClosed = false;

  constructor(
    private readonly granted: HostPattern[],
    /** Names the proxy that the program would have used without a sandbox. */
    private readonly env: Environment,
    private readonly onBlocked: (destination: string) => void,
  ) {
    this.#http.on('connect', ({ url = '' }, socket, head) => void this.#tunnel(url, socket as Socket, head));
    this.#http.on('request', (incoming, response) => {
      this.#relay(incoming, response).catch((error: unknown) =>
        response.writeHead(error instanceof Blocked ? 403 : 502).end(errorText(error)),
      );
    });
  }

  /** Speaks the HTTP proxy protocol on this listener. */
  serve(listener: Server): void {
    this.#accept(listener, (socket) => this.#http.emit('connection', socket));
  }

  /** Passes every connection on to one destination, for programs that know nothing of proxies. */
  forward(listener: Server, destination: Destination): void {
    this.#accept(listener, (socket) => {
      this.#connect(destination).then(
        (outside) => join(socket, outside),
        () => socket.destroy(),
      );
    });
  }

  close(): void {
    this.#isClosed = true;
    for (const listener of this.#listeners) listener.close();
    for (const socket of this.#sockets) socket.destroy();
  }

  #accept(listener: Server, onConnection: (socket: Socket) => void): void {
    this.#listeners.push(listener);
    listener.maxConnections = MAX_CONNECTIONS;
    listener.on('error', ignore).on('connection', (socket) => {
      socket.allowHalfOpen = true;
      onConnection(this.#track(socket));
    });
  }

  #track(socket: Socket): Socket {
    this.#sockets.add(socket);
    socket.on('error', ignore).on('close', () => this.#sockets.delete(socket));
    return this.#isClosed ? socket.destroy() : socket;
  }

  /** Only a grant without a glob may lead to this machine itself. */
  async #connect(destination: Destination): Promise<Socket> {
    const matching = this.granted.filter((pattern) => covers(pattern, destination));
    try {
      if (matching.length > 0) return this.#track(await connectTo(destination, !matching.every(isGlob), this.env));
    } catch (error) {
      if (!(error instanceof LocalDestination)) throw error;
    }
    this.onBlocked(formatHost(destination));
    throw new Blocked(`The gateway's sandbox does not allow ${formatHost(destination)}.`);
  }

  async #tunnel(authority: string, socket: Socket, head: Buffer): Promise<void> {
    try {
      const outside = await this.#connect(destinationOf(authority));
      socket.write('HTTP/1.1 200 Connection established\r\n\r\n');
      outside.write(head);
      join(socket, outside);
    } catch (error) {
      socket.end(`HTTP/1.1 ${error instanceof Blocked ? '403 Forbidden' : '502 Bad Gateway'}\r\n\r\n`);
      socket.destroySoon();
    }
  }

  /** A request with a whole URL. Some clients send even an https URL this way, and leave TLS to the proxy. */
  async #relay(incoming: IncomingMessage, response: ServerResponse): Promise<void> {
    const url = new URL(incoming.url ?? '');
    const isTls = url.protocol === 'https:';
    const destination = destinationOf(`${url.hostname}:${url.port || (isTls ? 443 : 80)}`);
    const socket = await this.#connect(destination);
    const { host } = destination;
    const outgoing = request({
      createConnection: () =>
        isTls ? connectTls({ socket, host, servername: /[a-z]$/.test(host) ? host : '' }) : socket,
      method: incoming.method,
      path: url.pathname + url.search,
      headers: { ...incoming.headers, host: url.host, connection: 'close' },
    });
    outgoing.on('response', (answer) => {
      // `writeHead` throws for a status below 100, which the parser lets through.
      pipeline(answer, response.writeHead(Math.max(answer.statusCode ?? 502, 200), answer.headers), ignore);
    });
    outgoing.on('error', () => response.destroy());
    response.on('close', () => socket.destroy());
    incoming.pipe(outgoing);
  }
}
