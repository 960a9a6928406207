import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { parsePolicyFile } from '../../policy/file.ts';
import { compileGlob, escapeGlob } from '../../policy/glob.ts';
import { KnownNames } from '../../policy/known-names.ts';
import { lint } from '../../policy/lint.ts';
import { evaluator, layer } from './support.ts';

const STRICTNESS = { approve: 0, ask: 1, reject: 2 };

describe('globs', () => {
  test.each([
    ['read_*', 'read_a/b.c', true],
    ['*', '.hidden\nline', true],
    ['*delete*', 'undeleted', true],
    ['a?c', 'a😀c', true],
    ['{get,list}_*', 'list_x', true],
    ['[a-c]x', 'bx', true],
    ['[!a-c]x', 'bx', false],
    ['a.c', 'abc', false],
    ['read', 'Read', false],
    ['a*a', 'a', false],
  ])('%s on %j is %s', (pattern, text, expected) => {
    expect(compileGlob(pattern)(text)).toBe(expected);
  });

  test('agree with a regular expression, and an escaped text matches only itself', () => {
    const of = (characters) => fc.string({ unit: fc.constantFrom(...characters), maxLength: 8 });
    fc.assert(
      fc.property(of('ab/*?'), of('ab/'), (pattern, text) => {
        const expected = new RegExp(`^${pattern.replaceAll('?', '.').replaceAll('*', '.*')}$`).test(text);
        expect(compileGlob(pattern)(text)).toBe(expected);
      }),
      { seed: 1, numRuns: 2000 },
    );
    fc.assert(
      fc.property(of('a*?[]{},!\\'), of('a*?[]'), (text, other) => {
        const matches = compileGlob(escapeGlob(text));
        expect([matches(text), matches(other)]).toEqual([true, other === text || other === escapeGlob(text)]);
      }),
      { seed: 1, numRuns: 2000 },
    );
  });
});

describe('a policy file', () => {
  const faultOf = (content, isGlobal = true) => {
    try {
      return (
        parsePolicyFile(typeof content === 'string' ? content : JSON.stringify(content, null, 1), 'p.json', isGlobal) &&
        undefined
      );
    } catch (error) {
      return error.message;
    }
  };
  const rule = (written) => ({ 'mcp::call': [written] });

  test.each([
    [
      rule({ match: { sever: 'a' }, action: 'approve' }),
      /p\.json:5:5: "mcp::call\[0\]\.match\.sever" is not a known key/,
    ],
    [rule({ matches: { server: 'a' }, action: 'approve' }), /matches" is not a known key/],
    [rule({ match: { args: { path: { inside: '/a' } } }, action: 'approve' }), /args\.path/],
    [rule({ match: { args: { path: { within: '/a', except: '/a/b' } } }, action: 'approve' }), /except|args\.path/],
    [rule({ match: { tool: [] }, action: 'approve' }), /tool/],
    [rule({ match: { annotations: { readOnlyHint: true } }, action: 'approve' }), /needs a "server" named/],
    [
      rule({ match: { server: '*', annotations: { readOnlyHint: true } }, action: 'approve' }),
      /needs a "server" named/,
    ],
    [rule({ action: 'allow' }), /must be "approve" or "reject" or "ask"/],
    [rule({ action: 'approve', handler: './a.mjs' }), /either "action" or "handler"/],
    [rule({ action: 'approve', approver: 'operator' }), /approver/],
    [{ 'mcp::read': [{ match: { tool: 'x' }, action: 'approve' }] }, /tool" is not a known key/],
    [{ 'mcp::calls': [] }, /not a known key/],
    [{ default: 'approve' }, /"default" must be/],
    ['{"mcp::call": [{"action": "reject", "action": "approve"}]}', /written twice/],
    ['{"mcp::call": [{"match": {"args": {"__proto__": "x"}}, "action": "approve"}]}', /__proto__/],
    ['{"mcp::call": [{"match": {"__proto__": {"server": "x"}}, "action": "approve"}]}', /__proto__/],
  ])('refuses %j', (content, message) => {
    expect(faultOf(content)).toMatch(message);
  });

  test("keeps the default to the global file, and ignores another agent's lists", () => {
    expect(faultOf({ default: 'reject' }, false)).toMatch(/global/);
    expect(faultOf({ 'std::write': [{ anything: 1 }], 'mcp::call': [] })).toBeUndefined();
  });

  test('written for the Agency agent works as it is', () => {
    const rules = [
      { match: { server: 'filesystem', tool: 'read_file' }, action: 'approve' },
      { match: { server: 'github' }, action: 'reject' },
    ];
    const decide = (server, name) => evaluator([layer(rules)], { server, name }).decide({}).action;
    expect([decide('filesystem', 'read_file'), decide('filesystem', 'write_file'), decide('github', 'x')]).toEqual([
      'approve',
      'ask',
      'reject',
    ]);
  });
});

test("annotations match as the server wrote them, or by the protocol's cautious defaults", () => {
  const rules = [
    { match: { server: 's', annotations: { readOnlyHint: true } }, action: 'approve' },
    { match: { server: 's', annotations: { destructiveHint: true } }, action: 'reject' },
  ];
  const decide = (annotations, server = 's') => evaluator([layer(rules)], { server, annotations }).decide({}).action;
  expect([
    decide({ readOnlyHint: true }),
    decide(undefined),
    decide({ destructiveHint: false }),
    decide({ readOnlyHint: true }, 'other'),
  ]).toEqual(['approve', 'reject', 'ask', 'ask']);
});

test.each([
  ['idempotentHint', false],
  ['openWorldHint', true],
])('%s is %s unless the tool says otherwise', (hint, cautious) => {
  const rules = [{ match: { server: 's', annotations: { [hint]: !cautious } }, action: 'approve' }];
  const decide = (annotations) => evaluator([layer(rules)], { server: 's', annotations }).decide({}).action;
  expect([{ [hint]: !cautious }, { [hint]: cautious }, {}].map(decide)).toEqual(['approve', 'ask', 'ask']);
});

describe('resources and prompts', () => {
  const read = (content, uri = 'file:///a') =>
    evaluator([layer(content)], { kind: 'read', name: '' }).decide({ uri }).action;

  test('are allowed unless their whole server is rejected', () => {
    const rejectServer = { match: { server: 's' }, action: 'reject' };
    expect(read([])).toBe('approve');
    expect(read([{ match: { server: 's', tool: 'x' }, action: 'reject' }])).toBe('approve');
    expect(read([{ match: { tool: 'x' }, action: 'approve' }, rejectServer])).toBe('approve');
    expect(read([rejectServer])).toBe('reject');
    expect(read({ default: 'reject' })).toBe('reject');
    expect(read({ default: 'reject', 'mcp::call': [{ match: { server: 's', tool: 'x' }, action: 'approve' }] })).toBe(
      'approve',
    );
    expect(evaluator([layer([rejectServer])], { kind: 'prompt' }).isAlwaysRejected).toBe(true);
  });

  test('have lists of their own', () => {
    const content = { 'mcp::read': [{ match: { uri: 'file:///public/*' }, action: 'approve' }, { action: 'reject' }] };
    expect(['file:///public/a', 'file:///public/../secret', 'file:///other'].map((uri) => read(content, uri))).toEqual([
      'approve',
      'reject',
      'reject',
    ]);
  });
});

describe('layers', () => {
  const names = fc.option(fc.constantFrom('a', 'b', 'a*', '*', ['a', 'ab']), { nil: undefined, freq: 2 });
  const args = fc.option(fc.dictionary(fc.constantFrom('x', 'y'), fc.constantFrom('1', '*', 2, ['1', '3'])), {
    nil: undefined,
    freq: 2,
  });
  const rule = fc.record({
    match: fc.record({ server: names, tool: names, args }),
    action: fc.constantFrom('approve', 'ask', 'reject'),
  });
  const rules = fc.array(rule, { maxLength: 4 });
  const global = fc
    .record({ default: fc.constantFrom('ask', 'reject'), 'mcp::call': rules })
    .map((content) => layer(content));
  const further = fc
    .tuple(rules, fc.boolean())
    .map(([content, isTrusted]) => layer(content, { source: 'project', isTrusted }));
  const stack = fc.tuple(global, fc.array(further, { maxLength: 2 })).map(([first, rest]) => [first, ...rest]);
  const subject = fc.record({ server: fc.constantFrom('a', 'ab', 'b'), name: fc.constantFrom('a', 'ab', 'b') });
  const values = fc.dictionary(fc.constantFrom('x', 'y'), fc.constantFrom('1', '3', 2, null, ['1', '9'], {}));
  const holds = (...given) => fc.assert(fc.property(...given), { seed: 7, numRuns: 1000 });

  test('adding one never loosens a written decision', () => {
    holds(stack, further, subject, values, (layers, added, call, input) => {
      const before = evaluator(layers, call).decide(input);
      fc.pre(before.basis === 'rule');
      expect(STRICTNESS[evaluator([...layers, added], call).decide(input).action]).toBeGreaterThanOrEqual(
        STRICTNESS[before.action],
      );
    });
  });

  test('adding an untrusted one never loosens anything', () => {
    holds(stack, rules, subject, values, (layers, added, call, input) => {
      const after = evaluator([...layers, layer(added, { source: 'project', isTrusted: false })], call).decide(input);
      expect(STRICTNESS[after.action]).toBeGreaterThanOrEqual(STRICTNESS[evaluator(layers, call).decide(input).action]);
    });
  });

  test('their order does not matter, and a hidden tool is rejected whatever its arguments', () => {
    holds(stack, subject, values, (layers, call, input) => {
      const { action } = evaluator(layers, call).decide(input);
      expect(evaluator(layers.toReversed(), call).decide(input).action).toBe(action);
      expect(evaluator(layers, call).isAlwaysRejected && action !== 'reject').toBe(false);
    });
  });

  test('a rule that the lint calls shadowed decides nothing', async () => {
    const property = fc.asyncProperty(rules, subject, values, async (written, call, input) => {
      const file = layer({ 'mcp::call': written });
      const shadowed = (await lint(file.content, new KnownNames([])))
        .filter(({ kind }) => kind === 'shadowed')
        .map(({ column }) => column);
      expect(shadowed).not.toContain(evaluator([file], call).decide(input).rule?.place.column);
    });
    await fc.assert(property, { seed: 7, numRuns: 1000 });
  });

  test('an operator is stricter than the caller, and is who a member is sent to by default', () => {
    const layers = [layer([{ action: 'ask' }]), layer([{ action: 'ask', approver: 'operator' }], { source: 'team' })];
    expect(evaluator(layers).decide({}).approver).toBe('operator');
    expect([false, true].map((isMember) => evaluator([layer([])], {}, { isMember }).decide({}).approver)).toEqual([
      'caller',
      'operator',
    ]);
  });
});
