// A coding agent that follows a script: `node scripted-agent.js RULES CALLS`.
//
// RULES is a JSON list, of which the first that fits is followed. A rule fits by `station`, and perhaps by `issue`, by
// text that the prompt `mentions`, or by a file that the worktree `lacks`. It may `write` files, and gives an `answer`.
// One that `hangs` does so once. Each call adds a line of JSON to CALLS.
import { appendFileSync, existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { text } from 'node:stream/consumers';

const [rulesFile, callsFile] = process.argv.slice(2);
const station = process.env.COLONY_STATION;
const issue = Number(process.env.COLONY_ISSUE);
const prompt = await text(process.stdin);
const hungFile = `${callsFile}.${station}.hung`;

const USUAL = {
  analyze: { answer: { outcome: 'ready', complexity: 'small' } },
  plan: { answer: { outcome: 'ready' } },
  develop: { write: { [`issue-${issue}.txt`]: 'Done.\n' }, answer: { outcome: 'developed' } },
  review: { answer: { outcome: 'approved', confidence: 0.9 } },
  retrospect: { answer: { outcome: 'done' } },
};

const fits = (rule) =>
  rule.station === station &&
  (rule.issue ?? issue) === issue &&
  prompt.includes(rule.mentions ?? '') &&
  !(rule.lacks && existsSync(rule.lacks)) &&
  !(rule.hangs && existsSync(hungFile));

const rule = JSON.parse(readFileSync(rulesFile, 'utf8')).find(fits) ?? {};
const usual = USUAL[station];
const files = readdirSync('.').filter((name) => name !== '.git');
for (const [path, content] of Object.entries(rule.write ?? usual.write ?? {})) writeFileSync(path, content);
if (rule.hangs) writeFileSync(hungFile, '');
const call = { station, issue, prompt, files, pid: process.pid, env: process.env, hangs: Boolean(rule.hangs) };
appendFileSync(callsFile, `${JSON.stringify(call)}\n`);

// It leaves by itself in the end, in case a failing test has not ended it.
if (rule.hangs) setTimeout(() => {}, 60_000);
else {
  const answer = { summary: `The ${station} step of ${issue}.`, cost_usd: 0.25, ...usual.answer, ...rule.answer };
  console.log(JSON.stringify(answer));
}
