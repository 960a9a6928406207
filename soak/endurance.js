import { fileIssue } from './calls.js';
import { growthOf, violationsOf } from './checks.js';
import { gather, gatherAtEnd } from './evidence.js';
import { GATEWAY_FAULTS, OUTER_FAULTS } from './faults.js';
import { mixOf, reach } from './load.js';
import { randomOf } from './random.js';
import { inject } from './seed.js';

/** The record is judged and emptied after each spell, so that the soak's own memory stays bounded. */
const LONGEST_SPELL = 20_000;
const FEWEST_SPELLS = 9;
const AT_ONCE_EACH = 12;
const MOST_VIOLATIONS = 100;
const PLAIN_SHARE = 500;

/** Every fault but those that would end a process that is being measured. */
function faultsFor({ clients }) {
  const { 'kill the gateway': _killing, ...faults } = { ...OUTER_FAULTS, ...GATEWAY_FAULTS };
  const overHttp = clients.filter(({ isLink }) => !isLink);
  return { ...faults, 'drop a client': (scene, random) => OUTER_FAULTS['drop a client'](scene, random, overHttp) };
}

/** Calls as fast as answers come, until there have been this many and the faults are over. */
async function spell(scene, mixes, calls, faulting) {
  let isFaulting = true;
  const keepCalling = async ([client, next]) => {
    const count = () => scene.record.calls.length;
    while (count() < calls || (isFaulting && count() < 2 * LONGEST_SPELL)) await next(scene, client);
  };
  const callers = mixes.flatMap((mix) => Array.from({ length: AT_ONCE_EACH }, () => keepCalling(mix)));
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

/** Many calls through one gateway and its links, with a fault in each spell, and a look at what they hold after it. */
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
  const size = Math.min(LONGEST_SPELL, Math.ceil(calls / FEWEST_SPELLS));

  // The first spell has every fault and is not counted, since code that is loaded late is no leak.
  await spell(scene, mixes, size, inject(scene, faults, random, 0));
  const violations = [];
  let made = 0;
  while (made < calls || samples.gateway.length < FEWEST_SPELLS) {
    violations.push(...violationsOf(record).slice(0, MOST_VIOLATIONS));
    if (violations.length >= MOST_VIOLATIONS || record.troubles.length > 0)
      return { summary: `stopped after ${made} requests`, violations };
    record.calls.length = record.approvals.length = 0;
    await spell(scene, mixes, size, deck.next().value(scene, random));
    made += record.calls.length;
    for (const [name, child] of measured) samples[name].push(await child.sample());
    const { heap, descriptors } = samples.gateway.at(-1);
    console.error(`${made} requests: ${(heap / 2 ** 20).toFixed(1)} MiB of heap, ${descriptors} descriptors`);
  }
  violations.push(...violationsOf(record), ...measured.flatMap(([name]) => report(name, samples[name])));
  if (violations.length === 0) {
    record.calls.length = record.approvals.length = 0;
    await gatherAtEnd(scene);
    violations.push(...violationsOf(record));
  }
  return { summary: `${made} requests, ${record.faults.length} faults`, violations };
}
