// `npm run bench:wake`: the first call after idling, and the server's memory, for an `npx -y …@latest` entry.
// docs/reference/performance.md has the method.
import { existsSync, mkdirSync, mkdtempSync, readdirSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { NpmRegistry } from '../test/support/npm-registry.js';
import { Client } from './driver.js';
import { startGateway } from './gateway.js';
import { Program, stopForGood } from './processes.js';
import { figure, median, ratios } from './statistics.js';
import { memory, processTree } from './usage.js';

const ROUNDS = Number(process.argv[2] ?? 15);
const PACKAGE = '@modelcontextprotocol/server-everything';
const NPX_ARGS = ['-y', `${PACKAGE}@latest`];
/** Memory is read this long after the call, which must be less than the idle timeout. */
const SETTLE_MS = 400;
const TARGETS = { time: 1.2, rss: 1.05 };

const scratch = realpathSync(mkdtempSync(join(tmpdir(), 'gateway-bench-')));

async function homeWithRegistry(name) {
  const [home, registry] = [join(scratch, name), await NpmRegistry.start()];
  registry.publishInstalled(PACKAGE);
  mkdirSync(home);
  writeFileSync(join(home, '.npmrc'), `registry=${registry.url}\nupdate-notifier=false\naudit=false\n`);
  return { home, registry };
}

const echo = (client) => client.call('echo', '{"message":"hi"}', 'Echo: hi');

async function sample(pids, time) {
  await sleep(SETTLE_MS);
  return { time, rss: memory(pids).rss, processes: processTree(pids).length };
}

/** Times a program from its start, through the handshake, to the answer to one call. */
function directly(args, home) {
  return async () => {
    const program = new Program(args, home);
    await echo(await Client.open({ transport: 'stdio', child: program.child, era: 'legacy', calls: 0 }));
    const figures = await sample([program.child.pid], performance.now() - program.startedAt);
    await program.stop();
    return figures;
  };
}

/** Times one call to a server that the gateway has stopped. The first call, which installs it, is made here. */
async function throughGateway(home) {
  const servers = { echo: { command: 'npx', args: NPX_ARGS, idleTimeout: '1s' } };
  const { programs, endpoint, check } = await startGateway({ servers, home, rules: 200, nodeFlags: [] }, 'legacy');
  const client = await Client.open(Object.assign(endpoint, { calls: 0 }));
  const { pid } = programs[0].child;
  const children = () => processTree([pid]).flatMap((one) => (one.parent === pid ? [one.pid] : []));
  async function measure() {
    const time = await echo(client);
    const figures = await sample(children(), time);
    while (children().length > 0) await sleep(200);
    return figures;
  }
  await measure();
  return Object.assign(measure, { check });
}

function npxScript() {
  const folder = process.env.PATH.split(delimiter).find((one) => existsSync(join(one, 'npx')));
  return realpathSync(join(folder, 'npx'));
}

try {
  const [online, offline] = [await homeWithRegistry('online'), await homeWithRegistry('offline')];
  const gateways = [await throughGateway(online.home), await throughGateway(offline.home)];
  offline.registry.close();
  const packages = join(online.home, 'state', 'packages');
  const installed = readdirSync(packages, { recursive: true }).find((path) =>
    path.endsWith(join(PACKAGE, 'dist/index.js')),
  );
  const rows = Object.entries({
    'The installed program, started directly': directly([join(packages, installed)], online.home),
    'Through the gateway': gateways[0],
    'Through the gateway, offline': gateways[1],
    '`npx`, without the gateway': directly([npxScript(), ...NPX_ARGS], online.home),
  }).map(([name, measure]) => ({ name, measure, samples: [] }));

  for (let round = 0; round <= ROUNDS; round++) {
    for (const { measure, samples } of rows.map((_, at) => rows[(at + round) % rows.length])) {
      const figures = await measure();
      if (round > 0) samples.push(figures);
    }
  }
  for (const { check } of gateways) await check();

  const column = ({ samples }, name) => samples.map((figures) => figures[name]);
  const ratio = (row, name) => median(ratios(column(row, name), column(rows[0], name)));
  const cell = (row, name) =>
    figure(median(column(row, name))) + (row === rows[0] ? '' : ` (${figure(ratio(row, name))})`);
  console.log('| | First call, ms | RSS, MiB | Processes |\n|---|---|---|---|');
  for (const row of rows)
    console.log(`| ${row.name} | ${cell(row, 'time')} | ${cell(row, 'rss')} | ${median(column(row, 'processes'))} |`);
  for (const [name, limit] of Object.entries(TARGETS)) {
    const worst = Math.max(ratio(rows[1], name), ratio(rows[2], name));
    console.log(
      `\nTarget for ${name}: at most ${limit}. Measured ${figure(worst)}: ${worst <= limit ? 'met' : 'missed'}.`,
    );
  }
} finally {
  await stopForGood();
  rmSync(scratch, { recursive: true, force: true, maxRetries: 3 });
}
