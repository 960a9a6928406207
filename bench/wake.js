// `npm run bench:wake`: the first call after idling, and the server's memory, for an `npx -y …@latest` entry.
// docs/reference/performance.md has the method.
import { existsSync, mkdirSync, mkdtempSync, readdirSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Command } from 'commander';
import { NpmRegistry } from '../test/support/npm-registry.js';
import { Client } from './driver.js';
import { startGateway } from './gateway.js';
import { count } from './options.js';
import { Program, stopForGood } from './processes.js';
import { machine, markdown, verdictText, writeSection } from './report.js';
import { figure, median, ratios } from './statistics.js';
import { WAKE_TARGETS } from './targets.js';
import { memory, processTree } from './usage.js';

const { rounds, write } = new Command('npm run bench:wake --')
  .option('--rounds <count>', 'how many rounds follow the warm-up', count, 7)
  .option('--write', 'put the results in the docs')
  .parse()
  .opts();

const PACKAGE = '@modelcontextprotocol/server-everything';
const NPX_ARGS = ['-y', `${PACKAGE}@latest`];
/** Memory is read this long after the call, which must be less than the idle timeout. */
const SETTLE_MS = 400;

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

  for (let round = 0; round <= rounds; round++) {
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
  const verdict = (title, name) => {
    const worst = Math.max(ratio(rows[1], name), ratio(rows[2], name));
    return `The target for ${title} is at most ${WAKE_TARGETS[name]}: ${verdictText(worst <= WAKE_TARGETS[name])}.`;
  };
  const text = [
    `${machine()}. Medians of ${rounds} rounds. ${verdict('the first call', 'time')} ${verdict('memory', 'rss')}`,
    markdown(
      ['', 'First call, ms', 'RSS, MiB', 'Processes'],
      rows.map((row) => [row.name, cell(row, 'time'), cell(row, 'rss'), String(median(column(row, 'processes')))]),
    ),
  ].join('\n\n');
  console.log(text);
  if (write) writeSection('wake', text);
} finally {
  await stopForGood();
  rmSync(scratch, { recursive: true, force: true, maxRetries: 3 });
}
