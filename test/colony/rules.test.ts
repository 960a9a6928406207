import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { checkPlan } from '../../colony/pipeline/work/plan.ts';
import { DEFAULT_WORKFLOW } from '../../colony/pipeline/workflows/default.ts';
import { parseDefinition } from '../../colony/pipeline/workflows/definition.ts';
import { Workflow } from '../../colony/pipeline/workflows/workflow.ts';
import { parseYaml } from '../../colony/pipeline/yaml-file.ts';

const task = (key, more) => ({ key, title: `Do ${key}`, ...more });
const check = (tasks, isEpic = false) => checkPlan(tasks, 'acme/app', isEpic);

/** By peeling off what depends on nothing, which is not how `checkPlan` does it. */
function hasCycle(tasks) {
  const left = tasks.filter(({ dependsOn }) => tasks.some(({ key }) => dependsOn.includes(key)));
  return left.length > 0 && (left.length === tasks.length || hasCycle(left));
}

describe('a plan', () => {
  test('is refused exactly when it has a cycle, and otherwise ordered by its dependencies', () => {
    const plans = fc
      .integer({ min: 1, max: 9 })
      .chain((size) => fc.array(fc.array(fc.nat(size * 3), { maxLength: 3 }), { minLength: size, maxLength: size }))
      .map((edges) =>
        edges.map((targets, at) =>
          task(`t${at}`, { dependsOn: targets.filter((to) => to < edges.length).map((to) => `t${to}`) }),
        ),
      );
    const seen = { cyclic: 0, ordered: 0 };
    const property = fc.property(plans, (tasks) => {
      if (hasCycle(tasks)) {
        seen.cyclic++;
        expect(() => check(tasks)).toThrow('in a cycle');
        return;
      }
      const keys = check(tasks).map(({ key }) => key);
      expect(keys.toSorted()).toEqual(tasks.map(({ key }) => key));
      for (const { key, dependsOn } of tasks)
        for (const other of dependsOn) {
          seen.ordered++;
          expect(keys.indexOf(other)).toBeLessThan(keys.indexOf(key));
        }
    });
    fc.assert(property, { seed: 7, numRuns: 500 });
    expect(Math.min(seen.cyclic, seen.ordered)).toBeGreaterThan(50);
  });

  const many = (count) => Array.from({ length: count }, (_, at) => task(`t${at}`));
  test.for([
    ['needs a key without spaces', [task('a b')]],
    ['has the key of an earlier task', [task('a'), task('a', { title: 'Other' })]],
    ['has the title of an earlier task', [task('a'), task('b', { title: ' DO  a' })]],
    ['at most 72 characters', [task('a', { title: 'x'.repeat(73) })]],
    ['a title of one line', [task('a', { title: 'one\ntwo' })]],
    ['unknown key "b"', [task('a', { dependsOn: ['b'] })]],
    ['a -> b -> a', [task('a', { dependsOn: ['b'] }), task('b', { dependsOn: ['a'] })]],
    ['more than 50 tasks', [...many(51), task('last', { dependsOn: many(51).map(({ key }) => key) })]],
    ['at most 100 tasks', many(101)],
  ])('is refused with: %s', ([message, tasks]) => {
    expect(() => check(tasks, true)).toThrow(message);
  });

  test('may repeat a title in another repository, and counts characters as people do', () => {
    const title = '🐜'.repeat(72);
    expect(check([task('a', { title }), task('b', { title, crossRepo: 'acme/lib' })])).toHaveLength(2);
  });
});

describe('a workflow', () => {
  const parse = (text) => parseDefinition(parseYaml(text, 'flow.yaml'));
  const work = { type: 'active', executor: 'builtin:develop', on: { developed: 'shipped' } };
  const flow = ({ states, ...more } = {}) =>
    stringify({
      schema_version: 1,
      workflow: { id: 'short', name: 'Short', version: 1 },
      intake: { initial_state: 'work' },
      states: { work, shipped: { type: 'terminal' }, ...states },
      ...more,
    });
  const actions = (operator_actions) => ({ operator_actions });

  test('that declares no actions gets the platform’s, and reopen', () => {
    const names = new Workflow(1, parse(flow())).actions.map(({ name }) => name);
    expect(names).toEqual(['pause', 'resume', 'cancel', 'retry', 'reopen']);
  });

  test('reads the same with CRLF', () => {
    expect(parse(DEFAULT_WORKFLOW.replaceAll('\n', '\r\n'))).toEqual(parse(DEFAULT_WORKFLOW));
  });

  test.for([
    ['needs a newer colony-gateway', { schema_version: 2 }],
    ['There is no state "start"', { intake: { initial_state: 'start' } }],
    ['cannot begin in a terminal state', { intake: { initial_state: 'shipped' } }],
    ['leads to "nowhere"', { states: { work: { ...work, transitions: ['nowhere'] } } }],
    ['"retry", which is reserved', { states: { work: { ...work, on: { retry: 'shipped' } } } }],
    ['needs "on"', { states: { work: { ...work, on: {} } } }],
    ['needs "recovery"', { states: { 'failure-blocked': { type: 'blocked' } } }],
    ['"island" cannot be reached', { states: { island: { type: 'awaiting-human' } } }],
    ['only "reopen" leads out', { states: { shipped: { type: 'terminal', transitions: ['work'] } } }],
    ['executer', { states: { work: { ...work, executer: 'builtin:plan' } } }],
    ['renamed but not withheld', actions({ hold: { intent: 'pause', from: [] } })],
    ['is a second "cancel"', actions({ cancel: {}, drop: { intent: 'cancel' } })],
    ['cannot mean "cancel"', actions({ pause: { intent: 'cancel' } })],
    ['cannot lead to "work"', actions({ cancel: { to: 'work' } })],
    ['from every terminal state', actions({ reopen: { from: ['work'] } })],
    ['needs "to"', actions({ reanalyze: {} })],
  ])('is refused with: %s', ([message, change]) => {
    expect(() => parse(flow(change))).toThrow(message);
  });

  test('is refused with every fault and its line', () => {
    const text = flow({ intake: { initial_state: 'start' }, ...actions({ reanalyze: {} }) });
    const line = (word) => text.split('\n').findIndex((one) => one.includes(word)) + 1;
    expect(() => parse(text)).toThrow(
      new RegExp(`flow.yaml:${line('initial_state')}:[^]*flow.yaml:${line('reanalyze')}:`),
    );
  });
});

test('YAML as people paste it is read, or its fault is named', () => {
  expect(parseYaml('a:\r\n\u00A0\u00A0b:\u00A0one\u00A0two\r\n', 'f').value).toEqual({ a: { b: 'one\u00A0two' } });
  expect(() => parseYaml('a:\n\tb: 1', 'f')).toThrow('tabs');
  expect(() => parseYaml('```yaml\na: 1\n```', 'f')).toThrow('code fence');
  expect(() => parseDefinition(parseYaml('schema_version: 1', 'f'))).toThrow('"workflow" is missing');
});
