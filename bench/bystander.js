// A client that keeps calling. It has a process of its own, so that the benchmark's work does not delay it. Its argument
// is the endpoint, as JSON. For each line of input, it prints the longest wait since the last line, in milliseconds.
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { Client } from './driver.js';

const PAUSE_MS = 2;

const client = await Client.open(JSON.parse(process.argv[2]));
let isAsked = false;
createInterface({ input: process.stdin })
  .on('line', () => (isAsked = true))
  .on('close', () => process.exit());

for (let longest = 0; ; await sleep(PAUSE_MS)) {
  longest = Math.max(longest, await client.echo());
  if (!isAsked) continue;
  console.log(longest);
  [longest, isAsked] = [0, false];
}
