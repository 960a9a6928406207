// Each folder here is a store as one version left it, with what that version said of it. To add this version's:
//   KEEP_STORE=1 npx vitest run test/store/released && npm run format
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { textOf } from '../../support/clients.ts';
import { fakeGitHub } from '../../support/github/fake.ts';
import { authorize } from '../../support/oauth/person.ts';
import { scene } from '../../support/oauth/scene.ts';
import { hasPostgres } from '../../support/postgres.ts';
import { call } from '../../support/replicas.ts';
import { ROOT, sandbox } from '../../support/sandbox.ts';
import { faulty } from '../../support/servers.ts';
import { api, holding } from '../../support/team.ts';
import { ENGINES } from './engines.ts';

const repo = 'acme/app';
const WORD = 'a stored sécret';
/** Reading a post is left to the default question, so that it rests on a remembered answer. */
const APPROVED = ['read', 'surroundings', 'colony_{create,vote,list,file}_*', 'colony_work'];

async function configure(box, engine, more) {
  const github = await fakeGitHub(box);
  github.addRepo(repo);
  Object.assign(box.env, { GATEWAY_SECRET_KEY: 'the key of the kept stores' }, await engine.create(box));
  box.write('policy.json', { 'mcp::call': [{ match: { tool: APPROVED }, action: 'approve' }] });
  const colony = { builtin: 'colony', env: github.env, options: { config: box.write('colony.config.yaml', {}) } };
  const servers = { community: { builtin: 'community' }, colony, ...more };
  box.configure(servers, { limits: { discoveryWait: '50s' }, audit: { retention: '36500d' } });
}

async function data(...request) {
  const { result } = await call(...request);
  expect(result.isError, textOf(result)).toBeFalsy();
  return result.structuredContent?.result ? JSON.parse(textOf(result)) : result.structuredContent;
}

/** It asks only for what does not change with the time, the machine or the asking. */
async function answersOf(gateway, { tokens, postId }) {
  const [operator, member] = tokens.map((token) => holding(gateway, token));
  const read = async (path) => (await api(operator, path)).body;
  return {
    audit: await read('/api/audit'),
    secrets: await read('/api/secrets'),
    signedIn: (await read('/api/status')).servers.find(({ name }) => name === 'notes').state !== 'needs-auth',
    tokens: (await read('/api/tokens')).map(({ id, user, teams }) => ({ id, user, teams })),
    remembered: await read('/api/approvals/remembered'),
    tools: (await read('/api/tools')).filter(({ server }) => server === 'notes'),
    post: await data(member, 'community__colony_get_post', { post_id: postId }),
    members: await data(member, 'community__colony_list_members', { colony: 'lounge' }),
    issues: (await data(member, 'colony__colony_work', { view: 'list', repo })).issues.map(({ title }) => title),
  };
}

async function populate(engine) {
  const { box, server } = await scene();
  const notes = { url: server.url, auth: 'oauth' };
  await configure(box, engine, { notes });
  await box.run(['secret', 'set', 'WORD'], { input: WORD });
  const tokens = [];
  for (const rights of [['ops', '--operator'], ['member-1']])
    tokens.push((await box.json(['token', 'create', '--user', ...rights])).token);
  const gateway = await box.serve();
  expect(await authorize(box, 'notes')).toMatchObject({ code: 0 });
  const [operator, member] = tokens.map((token) => holding(gateway, token));
  await call(member, 'notes__read');
  await data(member, 'community__colony_create_colony', { name: 'lounge', display_name: 'Lounge' });
  const post = { colony: 'lounge', title: 'Héllo 😀', body: 'A\\b\n"c"' };
  const { id: postId } = await data(member, 'community__colony_create_post', post);
  await data(operator, 'community__colony_vote_on_post', { post_id: postId, value: 1 });
  await data(member, 'colony__colony_file_issue', { repo, title: 'Keep sessions', body: 'They expire early.' });
  const asked = await call(member, 'community__colony_get_post', { post_id: postId });
  const id = asked.result._meta['gateway/error'].approvalId;
  expect(await api(operator, '/api/approvals/settle', { id, action: 'approve', always: true })).toMatchObject({
    status: 200,
  });
  gateway.child.kill();
  await gateway.child.exited;
  return { box, facts: { notes, tokens, postId } };
}

describe.for(Object.entries(ENGINES))('a %s store', ([name, engine]) => {
  const run = test.skipIf(name === 'postgres' && !hasPostgres);
  const kept = (version, file) => join(import.meta.dirname, version, file);
  const versions = readdirSync(import.meta.dirname).filter((entry) => /^\d/.test(entry));

  if (process.env.KEEP_STORE) {
    run('is kept for later versions', async () => {
      const { version } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
      const { box, facts } = await populate(engine);
      const dump = await engine.dump(box);
      const answers = await answersOf(await box.serve(), facts);
      const keep = (file, text) =>
        writeFileSync(kept(version, file), text.replaceAll(box.root, '/srv'), { flag: 'wx' });
      mkdirSync(kept(version, ''), { recursive: true });
      keep(`${name}.sql`, dump);
      keep(`${name}.json`, `${JSON.stringify({ facts, answers }, null, 2)}\n`);
    });
  }

  run.for(versions)('of version %s opens whole', async (version) => {
    const { facts, answers } = JSON.parse(readFileSync(kept(version, `${name}.json`), 'utf8'));
    const box = sandbox();
    await configure(box, engine, {
      notes: facts.notes,
      local: { ...faulty(box).entry, env: { WORD: '${secret:WORD}' } },
    });
    await engine.restore(box, readFileSync(kept(version, `${name}.sql`), 'utf8'));
    const gateway = await box.serve();
    expect(await answersOf(gateway, facts)).toMatchObject(answers);
    expect(textOf((await call(gateway, 'local__surroundings')).result)).toContain(WORD);

    // A migration that was edited after its release would build other tables than those that users have.
    const fresh = sandbox();
    await configure(fresh, engine);
    const next = await fresh.serve();
    await data(next, 'community__colony_list_colonies');
    await data(next, 'colony__colony_work', { view: 'list', repo });
    expect(await engine.columns(box)).toEqual(await engine.columns(fresh));
  });
});
