#!/usr/bin/env node
// A ledger server on stdio. Its one argument is JSON. A stubborn one outlives the end of its input, and SIGTERM.
import { execFileSync } from 'node:child_process';
import { appendFileSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { ledgerServer } from './tools.js';

// A server that starts while the gateway's writes fail inherits that limit, and must still keep its ledger.
execFileSync('prlimit', [`--pid=${process.pid}`, '--fsize=unlimited:']);

const options = JSON.parse(process.argv[2]);
appendFileSync(`${options.folder}pids`, `${process.pid}\n`);
const receive = ledgerServer(options);
const lines = createInterface({ input: process.stdin });
process.stdout.on('error', () => {});
lines.on('line', (line) => {
  // A gateway that is killed may leave half a line.
  const parsing = Promise.resolve(line).then(JSON.parse);
  parsing.then((message) => receive(message, (text) => process.stdout.write(`${text}\n`)), console.error);
});

if (options.isStubborn) {
  process.on('SIGTERM', () => {});
  setTimeout(() => process.exit(), 1_800_000);
} else lines.on('close', () => process.exit());
