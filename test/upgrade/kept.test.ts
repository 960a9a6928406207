// Each folder here holds a home as one release left it, with what that release said about it. To add a release's, list
// it in releases.ts and run:
//   KEEP_HOME=VERSION npx vitest run test/upgrade/kept -t 'is kept' && npm run format
import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { ENGINES } from '../support/engines.ts';
import { scene } from '../support/oauth/scene.ts';
import { hasPostgres } from '../support/postgres.ts';
import { sandbox } from '../support/sandbox.ts';
import { answersOfRelease, expectWhole } from './checks.ts';
import { buildRelease, install, RELEASES } from './releases.ts';
import { configure, data, populate, repo } from './scenario.ts';

/** Stands for the sandbox's folder in the kept files. */
const KEPT_ROOT = '/srv/kept';

/** The files of the home, the editor and the project. The store is kept as SQL. Colony's clones are left out. */
function filesOf({ root }) {
  const isKept = (path) =>
    /^(?:home|user\/\.cursor|project\/\.gateway)\//.test(path) &&
    !/^home\/(?:gateway\.db|(?:run|logs|colony)\/)/.test(path) &&
    statSync(join(root, path)).isFile();
  const paths = readdirSync(root, { recursive: true }).filter(isKept);
  return Object.fromEntries(paths.map((path) => [path, readFileSync(join(root, path), 'utf8')]));
}

describe.for(Object.entries(ENGINES))('a home on %s', ([name, engine]) => {
  const run = test.skipIf(name === 'postgres' && !hasPostgres);
  const kept = (version, file) => join(import.meta.dirname, version, file);

  if (process.env.KEEP_HOME) {
    run('is kept for later versions', { timeout: 240_000 }, async () => {
      const version = process.env.KEEP_HOME;
      const { box, server } = await scene();
      install(box, buildRelease(version, join(box.root, 'source')));
      const { facts } = await populate(box, engine, server.url);
      const [dump, files] = [await engine.dump(box), filesOf(box)];
      const answers = await answersOfRelease(box, facts);
      const keep = (file, text) =>
        writeFileSync(kept(version, file), text.replaceAll(box.root, KEPT_ROOT), { flag: 'wx' });
      mkdirSync(kept(version, ''), { recursive: true });
      keep(`${name}.sql`, dump);
      keep(`${name}.json`, `${JSON.stringify({ files, facts, answers }, null, 2)}\n`);
    });
  }

  run.for(Object.keys(RELEASES))('of version %s opens whole', { timeout: 120_000 }, async (version) => {
    const box = sandbox();
    const read = (file) => readFileSync(kept(version, file), 'utf8').replaceAll(KEPT_ROOT, box.root);
    const { files, ...expected } = JSON.parse(read(`${name}.json`));
    await configure(box, engine);
    for (const [path, text] of Object.entries(files)) box.write(join(box.root, path), text);
    // A waiting approval and an unused catalog both expire.
    const asIfToday = `
      update ${engine.tablePrefix}approvals set expires_at = ${Date.now() + 3_600_000} where state = 'pending';
      update ${engine.tablePrefix}catalogs set used_at = ${Date.now()};`;
    await engine.restore(box, read(`${name}.sql`) + asIfToday);
    await expectWhole(box, engine, expected);

    // A migration that was edited after its release would build other tables than those that users have.
    const fresh = sandbox();
    await configure(fresh, engine);
    const next = await fresh.serve();
    await data(next, 'community__colony_list_colonies');
    await data(next, 'colony__colony_work', { view: 'list', repo });
    expect(await engine.columns(box)).toEqual(await engine.columns(fresh));
  });
});
