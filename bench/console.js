// `npm run bench:console`: the console in Chromium, on a large gateway and a small one by turns.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { hasChromium, launchChromium } from '../test/support/chromium.js';
import { ENDING_SIGNALS } from './confinement.js';
import { policyFor, SIZES, startScene } from './console-scene.js';
import { stopForGood } from './processes.js';
import { figure, median, ratios } from './statistics.js';
import { cpuMicroseconds } from './usage.js';

const ROUNDS = 7;
const CPU_SAMPLE_MS = 9000;

const ROWS = 'tbody';
const FOOT = '[aria-busy=false] .panel-foot';

/**
 * Each step starts at `from` if given, does one thing, and ends when `selector` has `count` matches or contains `text`.
 */
const STEPS = {
  'Open Servers': { go: 'servers', until: ({ servers }) => ({ selector: '.sparkline', count: servers }) },
  'Open one server': { go: 'servers/server-1', until: () => ({ selector: '.plot', count: 2 }) },
  'Open Approvals': { go: 'approvals', until: ({ waiting }) => ({ selector: '.approval', count: waiting }) },
  'Open Activity': { go: 'activity', until: () => ({ selector: ROWS, count: 100 }) },
  'Filter it by server': { go: 'activity?server=server-1&text=list', until: () => ({ selector: ROWS, count: 100 }) },
  'Find its oldest row by user': { go: 'activity?user=rare', until: () => ({ selector: FOOT, text: '1 call' }) },
  'Open Tools': { go: 'tools', until: () => ({ selector: ROWS, count: 50 }) },
  'Search them': { go: 'tools?query=remove+a+ticket', until: () => ({ selector: ROWS, text: 'delete_ticket' }) },
  "Search a team's rejected tools": {
    go: 'tools?team=web&outlook=reject&query=invoice',
    until: ({ servers }) => ({ selector: FOOT, text: `${servers * 5} tools` }),
  },
  'Replay a draft': {
    from: 'policy',
    prepare: (page) => page.getByLabel('Draft policy').fill(policyFor('reject')),
    click: '.button.primary',
    until: () => ({ selector: '.panel-foot[role=status]', text: 'It compared' }),
  },
};

/** Runs in the page. Resolves with the milliseconds from the act to the frame after the one that shows its result. */
async function timeInPage({ go, click, selector, count, text }) {
  const frame = () => new Promise(requestAnimationFrame);
  const isShown = () => {
    const found = [...document.querySelectorAll(selector)];
    return text ? found.some(({ textContent }) => textContent.includes(text)) : found.length === count;
  };
  if (isShown()) throw new Error(`${selector} was there before the step.`);
  const started = performance.now();
  if (go) location.hash = `/${go}`;
  else document.querySelector(click).click();
  while (!isShown()) if ((await frame()) - started > 60_000) throw new Error(`${selector} never came.`);
  await frame();
  return performance.now() - started;
}

/**
 * Runs the work, and also measures the longest delay of a trivial request. A tool call would have had the same delay.
 */
async function withStall({ origin }, work) {
  let [stall, isDone] = [0, false];
  const probing = (async () => {
    for (; !isDone; await sleep(10)) {
      const started = performance.now();
      await (await fetch(`${origin}/healthz`)).text();
      stall = Math.max(stall, performance.now() - started);
    }
  })();
  const time = await work().finally(() => (isDone = true));
  await probing;
  return { time, stall };
}

async function visit(page, place) {
  await page.evaluate((to) => void (location.hash = `/${to}`), place);
  await page.getByRole('heading', { level: 1, name: place }).waitFor();
}

async function timeStep(scene, { from = 'nothing', prepare, go, click, until }) {
  await visit(scene.page, from);
  await prepare?.(scene.page);
  return withStall(scene, () => scene.page.evaluate(timeInPage, { go, click, ...until(scene) }));
}

/** The first visit after a start, when the gateway has yet to sum up its log. */
async function firstVisit(scene) {
  const { page, origin, token, servers } = scene;
  const { key } = await (await page.request.post(`${origin}/console/session`, { data: { token } })).json();
  await page.addInitScript((given) => localStorage.setItem('gateway-session', given), key);
  const since = async (condition, argument) => {
    await page.waitForFunction(condition, argument);
    return page.evaluate(() => performance.now());
  };
  const listed = await withStall(scene, async () => {
    await page.goto(`${origin}/console#/servers?period=day`);
    return since((count) => document.querySelectorAll('tbody').length === count, servers);
  });
  const summed = await withStall(scene, () =>
    since(() => document.querySelector('.plot') && !document.body.textContent.includes('Still reading')),
  );
  await visit(page, 'nothing');
  return { 'First load, to the list of servers': [listed], "First load, to a whole day's plots": [summed] };
}

async function shareOfCore({ page, pid }) {
  await visit(page, 'servers');
  await sleep(1000);
  const before = cpuMicroseconds([pid]);
  await sleep(CPU_SAMPLE_MS);
  const share = (cpuMicroseconds([pid]) - before) / (CPU_SAMPLE_MS * 1000);
  await visit(page, 'nothing');
  return share;
}

async function measure(root, browser) {
  const scenes = [];
  for (const [name, size] of Object.entries(SIZES)) {
    const scene = { ...(await startScene(join(root, name), size)), page: await browser.newPage({ locale: 'en-US' }) };
    scenes.push({ ...scene, samples: await firstVisit(scene) });
  }
  for (let round = 0; round < ROUNDS; round++) {
    for (const [name, step] of Object.entries(STEPS))
      for (const scene of scenes) (scene.samples[name] ??= []).push(await timeStep(scene, step));
  }
  const [small, large] = scenes;
  console.log('| Step | Small, ms | Large, ms | Ratio | Longest stall when large, ms |\n|---|---|---|---|---|');
  for (const name of Object.keys(large.samples)) {
    const [few, many] = scenes.map(({ samples }) => samples[name].map(({ time }) => time));
    const columns = [few, many, ratios(many, few), large.samples[name].map(({ stall }) => stall)];
    console.log(`| ${name} | ${columns.map((column) => figure(median(column))).join(' | ')} |`);
  }
  const shares = [await shareOfCore(small), await shareOfCore(large)].map((share) => `${figure(100 * share)}%`);
  console.log(`\nWith Servers open, the gateway uses ${shares[0]} of a core when small, and ${shares[1]} when large.`);
}

if (!hasChromium) throw new Error('This needs `chromium` on the PATH.');
const root = mkdtempSync(join(tmpdir(), 'gateway-bench-'));
const browser = await launchChromium();
async function cleanUp() {
  await Promise.all([browser.close(), stopForGood()]);
  rmSync(root, { recursive: true, force: true });
}
for (const signal of ENDING_SIGNALS) process.on(signal, () => void cleanUp().then(() => process.exit(1)));
await measure(root, browser).finally(cleanUp);
