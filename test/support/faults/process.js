// How a server's process can misbehave. Each fault is an option of the fake server:
//   stubborn     it ignores the end of its input and SIGTERM, and so does a child that it starts
//   startAfter   it reads nothing until this file exists
//   brokenUntil  it exits at start until this file exists
//   onProbe      what it does about server/discover: "silence" or "exit"
//   noisy        it prints a banner and log lines on stdout, and 1 MB on stderr
//   alone        it exits at start if the process whose id is in this file still runs
import { spawn } from 'node:child_process';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { isRunning } from '../is-running.js';

// Nothing here lasts longer than this, even if the gateway fails to end it.
const STUBBORN = `process.on('SIGTERM', () => {}); setTimeout(() => process.exit(), 60_000);`;

async function untilExists(file) {
  const deadline = Date.now() + 60_000;
  while (!existsSync(file) && Date.now() < deadline) await sleep(15);
}

function die(text) {
  return new Promise(() => process.stderr.write(`${text}\n`, () => process.exit(7)));
}

export default async function (server) {
  const { stubborn, startAfter, brokenUntil, onProbe, noisy, alone } = server.options;
  Object.assign(server.tools, {
    surroundings: () =>
      server.text(JSON.stringify({ env: process.env, cwd: process.cwd(), args: process.argv.slice(3) })),
    wait: ({ file }) => untilExists(file).then(() => server.text(String(process.pid))),
    freeze: () => void Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 60_000),
    say: ({ lines }) => (process.stderr.write(`${lines.join('\n')}\n`), server.text('said')),
  });
  if (brokenUntil && !existsSync(brokenUntil)) await die('No licence file.');
  if (alone) {
    if (existsSync(alone) && isRunning(Number(readFileSync(alone, 'utf8')))) await die('The port is in use.');
    writeFileSync(alone, String(process.pid));
  }
  if (stubborn) {
    process.on('SIGTERM', () => server.record({ kind: 'term' }));
    process.stdin.on('end', () => server.record({ kind: 'eof' }));
    process.stdout.on('error', () => {});
    setTimeout(() => process.exit(), 60_000);
    server.record({ kind: 'grandchild', pid: spawn(process.execPath, ['-e', STUBBORN], { stdio: 'ignore' }).pid });
  }
  if (onProbe) server.methods['server/discover'] = () => (onProbe === 'exit' ? process.exit(1) : undefined);
  if (noisy) {
    server.send('Welcome to Noisy 1.0');
    server.send('{"level":"info","msg":"a log line","id":1}');
    server.send('[1, 2]');
    process.stderr.write(`${'x'.repeat(1023)}\n`.repeat(1024));
  }
  if (startAfter) await untilExists(startAfter);
}
