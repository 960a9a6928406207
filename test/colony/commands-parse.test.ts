import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseCommands } from '../../colony/pipeline/commands/parse.ts';

const names = (body, root = 'colony') => parseCommands(body, root).map(({ name }) => name);
const seeded = { seed: 8, numRuns: 500 };

const SHOWN = [
  (line) => `> ${line}`,
  (line) => `> Someone wrote\n${line}`,
  (line) => `- > Someone wrote\n  ${line}`,
  (line) => `\`\`\`\n${line}\n\`\`\``,
  (line) => `~~~sh\n\n\`\`\`\n${line}\n~~~`,
  (line) => `\`\`\`\`\n\`\`\`\n${line}\n\`\`\`\n\`\`\`\``,
  (line) => `\`\`\`\n    \`\`\`\n\`\`\` not yet\n${line}\n\`\`\``,
  (line) => `1. \`\`\`\n   ${line}\n   \`\`\``,
  (line) => `    ${line}`,
  (line) => `\t${line}`,
  (line) => `\`${line}\``,
  (line) => `Type \`\`\n${line}\n\`\` there`,
  (line) => `<!--\n\n${line}\n-->`,
  (line) => `<pre>\n\n${line}\n</pre>`,
  (line) => `<blockquote class="x">\n\n${line}\n\n</blockquote>`,
  (line) => `Try ${line}`,
];

test('finds just the commands that are said, in any mix with ones that are shown', () => {
  const name = fc.constantFrom('cancel', 'retry', 'skip-planning');
  const block = fc.oneof(
    fc.tuple(name, fc.nat(3)).map(([said, indent]) => ({ said, text: `${' '.repeat(indent)}/colony:${said}` })),
    fc.tuple(name, fc.constantFrom(...SHOWN)).map(([shown, show]) => ({ text: show(`/colony:${shown}`) })),
    fc.constantFrom('Use `<pre>` and `<!--`.', 'A stray ` mark', '```one line```', '# Notes').map((text) => ({ text })),
  );
  fc.assert(
    fc.property(fc.array(block), fc.constantFrom('\n', '\r\n'), fc.constantFrom('', '\uFEFF'), (blocks, end, start) => {
      const body =
        start +
        blocks
          .map(({ text }) => text)
          .join('\n\n')
          .replaceAll('\n', end);
      expect(names(body)).toEqual(blocks.flatMap(({ said }) => said ?? []));
    }),
    seeded,
  );
});

test('no text is a command once it is quoted or fenced', () => {
  const unit = fc.constantFrom('/colony:cancel', '\n', '\n', ' ', '```', '~~~', '`', '>', '- ', '-->', '</pre>', '\\');
  fc.assert(
    fc.property(fc.string({ unit, maxLength: 30 }), (text) => {
      const fence = '`'.repeat(100);
      expect(names(text.replace(/^/gm, '> '))).toEqual([]);
      expect(names(`${fence}\n${text}\n${fence}\n/colony:help`)).toEqual(['help']);
    }),
    seeded,
  );
});

test('the text runs to the next command', () => {
  expect(parseCommands('Hello\n/Colony:Feedback  Use:\n```\n/colony:x\n```\n/colony:priority high ', 'colony')).toEqual(
    [
      { name: 'feedback', argument: 'Use:', text: 'Use:\n```\n/colony:x\n```' },
      { name: 'priority', argument: 'high', text: 'high' },
    ],
  );
});

test('the root and the name are whole words', () => {
  expect(names('/colony:cancel?\n/colonyx:cancel\n/colony:\n/colony cancel\n/pipeline:help')).toEqual([]);
});

test('any text gives only commands that begin one of its lines, whatever ends the lines', () => {
  const marks = fc.constantFrom(
    '/colony:cancel',
    '/colony:',
    '\n',
    '\n',
    ' ',
    '\t',
    '`',
    '```',
    '>',
    '<!--',
    '-->',
    '\0',
  );
  const unit = fc.oneof({ arbitrary: marks, weight: 5 }, fc.string({ unit: 'binary', minLength: 1, maxLength: 1 }));
  fc.assert(
    fc.property(fc.string({ unit, maxLength: 40, size: 'max' }), (given) => {
      const text = given.replaceAll('\r', '');
      const commands = parseCommands(text, 'colony');
      expect(commands.length).toBeLessThanOrEqual(text.match(/(?:^\uFEFF?|\n) {0,3}\/colony:[\w-]/g)?.length ?? 0);
      expect(JSON.stringify(commands)).not.toContain('\\u0000');
      expect(parseCommands(text.replaceAll('\n', '\r\n'), 'colony')).toEqual(commands);
    }),
    seeded,
  );
});
