// Stands in for a person's browser: opens the link and follows its redirects, as long as they stay on loopback.
import { once } from 'node:events';
import { get } from 'node:http';

const LOOPBACK = new Set(['localhost', '127.0.0.1', '[::1]']);
const REDIRECTS = 5;

let url = new URL(process.argv[2]);
for (let hops = 0; hops <= REDIRECTS && LOOPBACK.has(url.hostname); hops++) {
  const [response] = await once(get(url, { agent: false }), 'response');
  response.resume();
  if (!response.headers.location) break;
  url = new URL(response.headers.location, url);
}
