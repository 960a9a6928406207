import { fileIssue } from './calls.js';
import { growthOf, violationsOf } from './checks.js';
import { gather, gatherAtEnd } from './evidence.js';
import { GATEWAY_FAULTS, OUTER_FAULTS } from './faults.js';
import { mixOf, reach } from './load.js';
import { randomOf } from './random.js';
import { inject } from './seed.js';

/** The record is checked and emptied after each batch, so that the soak's own memory stays bounded. */
const MAX_BATCH_CALLS = 50_000;
const MIN_BATCHES = 9;
const CONCURRENT_CALLS_PER_CLIENT = 48;
const MAX_VIOLATIONS = 100;
const PLAIN_SHARE = 500;

/** Every fault but those that would end a process that is being measured. */
function faultsFor({ clients }) {
  const { 'kill the gateway': _killing, ...faults } = { ...OUTER_FAULTS, ...GATEWAY_FAULTS };
  const overHttp = clients.filter(({ isLink }) => !isLink);
  return { ...faults, 'drop a client': (scene, random) => OUTER_FAULTS['drop a client'](scene, random, overHttp) };
}

/** Calls as fast as answers come, until there have been this many and the faults are over. */
async function runBatch(scene, mixes, calls, faulting) {
  let isFaulting = true;
  const keepCalling = async ([client, next]) => {
    const count = () => scene.record.calls.length;
    while (count() < calls || (isFaulting && count() < 2 * MAX_BATCH_CALLS)) await next(scene, client);
  };
  const callers = mixes.flatMap((mix) => Array.from({ length: CONCURRENT_CALLS_PER_CLIENT }, () => keepCalling(mix)));
  await Promise.all([...callers, fileIssue(scene, scene.clients[0]), faulting.finally(() => (isFaulting = false))]);
  await gather(scene);
}

function report(name, samples) {
  const growth = growthOf(samples);
  const shown = ({ measure, from, to }) =>
    measure === 'descriptors'
      ? `${from} to ${to} descriptors`
      : `${measure} ${(from / 2 ** 20).toFixed(1)} to ${(to / 2 ** 20).toFixed(1)} MiB`;
  console.log(`${name}: ${growth.map(shown).join(', ')}`);
  return growth
    .filter(({ isFlat }) => !isFlat)
    .map((grown) => ({ promise: 'memory and descriptors are flat', breach: `${name}: ${shown(grown)}` }));
}

/**
 * Sends many calls through one gateway and its links, with a fault in each batch, and samples their memory after each.
 */
export async function endure(scene, { seed, calls }) {
  const { record, clients, home } = scene;
  await scene.open();
  await reach(scene);
  const links = clients.filter(({ isLink }) => isLink);
  const measured = [['gateway', home.gateway], ...links.map(({ name, child }) => [name, child])];
  const samples = (record.samples = Object.fromEntries(measured.map(([name]) => [name, []])));
  const mixes = clients.map((client) => [client, mixOf(randomOf(seed, client.name), PLAIN_SHARE)]);
  const [faults, random] = [faultsFor(scene), randomOf(seed, 'faults')];
  const deck = random.deck(Object.values(faults));
  const size = Math.min(MAX_BATCH_CALLS, Math.ceil(calls / MIN_BATCHES));

  // The first batch has every fault and is not counted, because code that is loaded late is not a leak.
  await runBatch(scene, mixes, size, inject(scene, faults, random, 0));
  const violations = [];
  // The faults stay in the record, so a check may report the same one after each batch.
  const check = () => {
    for (const found of violationsOf(record).slice(0, MAX_VIOLATIONS)) {
      if (violations.some(({ promise, breach }) => promise === found.promise && breach === found.breach)) continue;
      violations.push(found);
      console.error(`Broken: ${found.promise}: ${found.breach}`);
    }
  };
  let made = 0;
  while (made < calls || samples.gateway.length < MIN_BATCHES) {
    check();
    if (violations.length >= MAX_VIOLATIONS || record.troubles.length > 0)
      return { summary: `stopped after ${made} requests`, violations };
    record.calls.length = record.approvals.length = 0;
    await runBatch(scene, mixes, size, deck.next().value(scene, random));
    made += record.calls.length;
    for (const [name, child] of measured) samples[name].push(await child.sample());
    const { heap, descriptors } = samples.gateway.at(-1);
    console.error(`${made} requests: ${(heap / 2 ** 20).toFixed(1)} MiB of heap, ${descriptors} descriptors`);
  }
  check();
  if (violations.length === 0) {
    record.calls.length = record.approvals.length = 0;
    await gatherAtEnd(scene);
    check();
  }
  violations.push(...measured.flatMap(([name]) => report(name, samples[name])));
  return { summary: `${made} requests, ${record.faults.length} faults`, violations };
}
