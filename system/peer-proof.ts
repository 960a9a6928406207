import { createHmac, randomBytes, timingSafeEqual } from 'node:crypto';
import type { Duplex } from 'node:stream';

/**
 * A handshake in which both ends of a connection prove that they know a key, without sending it:
 *
 *   server -> client   the server's nonce
 *   client -> server   the client's nonce and proof
 *   server -> client   the server's proof
 *
 * A proof covers both nonces and its sender's role, so it cannot be replayed or reflected. The server speaks last, so
 * neither end can have read past the handshake when the connection's own protocol starts.
 */

const NONCE_BYTES = 32;
const PROOF_BYTES = 32;
const TIMEOUT_MS = 4000;

function proofOf(role: 'client' | 'server', key: string, serverNonce: Buffer, clientNonce: Buffer): Buffer {
  return createHmac('sha256', key).update(role).update(serverNonce).update(clientNonce).digest();
}

/** Resolves with undefined if the peer sends more than `length` bytes, closes the connection or takes too long. */
function receive(socket: Duplex, length: number): Promise<Buffer | undefined> {
  return new Promise((resolve) => {
    let received = Buffer.alloc(0);
    const finish = (): void => {
      clearTimeout(timer);
      socket.off('data', onData).off('end', finish).off('close', finish);
      resolve(received.length === length ? received : undefined);
    };
    const onData = (chunk: Buffer): void => {
      received = Buffer.concat([received, chunk]);
      if (received.length >= length) finish();
    };
    const timer = setTimeout(finish, TIMEOUT_MS);
    socket.on('data', onData).on('end', finish).on('close', finish);
  });
}

/** The server's side. Resolves with whether the client knows the key. The caller handles the socket's errors. */
export async function verifyClient(socket: Duplex, key: string): Promise<boolean> {
  const nonce = randomBytes(NONCE_BYTES);
  socket.write(nonce);
  const answer = await receive(socket, NONCE_BYTES + PROOF_BYTES);
  if (!answer) return false;
  const clientNonce = answer.subarray(0, NONCE_BYTES);
  if (!timingSafeEqual(answer.subarray(NONCE_BYTES), proofOf('client', key, nonce, clientNonce))) return false;
  socket.write(proofOf('server', key, nonce, clientNonce));
  return true;
}

/** The client's side. Resolves with whether the server knows the key. The caller handles the socket's errors. */
export async function verifyServer(socket: Duplex, key: string): Promise<boolean> {
  const serverNonce = await receive(socket, NONCE_BYTES);
  if (!serverNonce) return false;
  const nonce = randomBytes(NONCE_BYTES);
  socket.write(Buffer.concat([nonce, proofOf('client', key, serverNonce, nonce)]));
  const proof = await receive(socket, PROOF_BYTES);
  return proof !== undefined && timingSafeEqual(proof, proofOf('server', key, serverNonce, nonce));
}
