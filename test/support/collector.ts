import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';

const plain = (attributes) => Object.fromEntries(attributes.map(({ key, value }) => [key, Object.values(value)[0]]));

/** Takes OTLP over HTTP, as JSON. While `hangs` is set it answers nothing. */
export async function collector(box) {
  const found = { url: '', hangs: false, requests: [], spans: [] };
  const server = createServer(async (request, response) => {
    const body = await text(request);
    found.requests.push({ path: request.url, headers: request.headers, body });
    if (found.hangs) return;
    for (const { resource, scopeSpans } of JSON.parse(body).resourceSpans) {
      for (const span of scopeSpans.flatMap(({ spans }) => spans))
        found.spans.push({ ...span, attributes: plain(span.attributes), resource: plain(resource.attributes) });
    }
    response.writeHead(200, { 'content-type': 'application/json' }).end('{}');
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  box.onClose(() => server.close().closeAllConnections());
  found.url = `http://127.0.0.1:${server.address().port}`;
  return found;
}
