import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { listen } from './scripted-remote.ts';

/** Keeps each request in `received`. `answer` gives its status, or undefined to leave it hanging. */
export async function webhookReceiver(box) {
  const receiver = {
    received: [],
    answer: () => 204,
    at: (path) => receiver.received.filter((request) => request.path === path),
  };
  const server = createServer(async (request, response) => {
    const body = await text(request);
    const entry = { path: request.url, headers: request.headers, body, json: JSON.parse(body) };
    receiver.received.push(entry);
    const status = receiver.answer(entry);
    if (status) response.writeHead(status).end();
  });
  return Object.assign(receiver, { url: `http://127.0.0.1:${await listen(box, server)}` });
}
