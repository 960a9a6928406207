const LINE = 'A line of a file, with "quotes" and a path in it: src/example.ts\n';
const payloads = new Map();

/** A text of so many bytes, and its JSON. Both ends make it once, so that neither spends a measurement on it. */
export function payload(bytes) {
  if (!payloads.has(bytes)) {
    const text = ''.padEnd(bytes, LINE);
    payloads.set(bytes, { text, json: JSON.stringify(text) });
  }
  return payloads.get(bytes);
}
