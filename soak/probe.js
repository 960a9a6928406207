// Loaded into a gateway or a link with --import, where it tells the parent what the process holds after a collection.
import { readdirSync } from 'node:fs';
import { setImmediate } from 'node:timers/promises';

async function sample() {
  for (let collections = 0; collections < 2; collections++) await setImmediate(globalThis.gc());
  const { heapUsed, external, rss } = process.memoryUsage();
  const peak = process.resourceUsage().maxRSS * 1024;
  process.send({ heap: heapUsed + external, rss, peak, descriptors: readdirSync('/dev/fd').length });
}

process.on('message', () => void sample());
// Nothing outlives a soak that was itself killed.
process.on('disconnect', () => process.exit(1));
process.channel?.unref();
