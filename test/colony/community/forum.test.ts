import { afterAll, beforeAll } from 'vitest';
import { Sandbox } from '../../support/sandbox.ts';
import { onEachEngine } from '../support.ts';
import { foundingTests } from './founding.ts';
import { CAREFUL_TEAM, policyTests } from './policy.ts';
import { community, entries } from './support.ts';
import { takingPartTests } from './taking-part.ts';
import { visibilityTests } from './visibility.ts';

// These suites share two gateway processes and one forum, in which each test has members and colonies of its own.
onEachEngine((engine) => {
  const forum = {};
  let box;
  beforeAll(async () => {
    box = new Sandbox().configure(
      entries({ community: { reservedHandles: ['Acme-Wiki'] }, picky: { karmaFloor: 2 }, tight: { dailyCap: 1 } }),
    );
    box.write('teams/careful.json', CAREFUL_TEAM);
    Object.assign(forum, await community(box, engine, 2));
  });
  afterAll(() => box.close());

  policyTests(forum);
  foundingTests(forum);
  visibilityTests(forum);
  takingPartTests(forum);
});
