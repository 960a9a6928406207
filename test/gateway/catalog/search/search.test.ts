import fc from 'fast-check';
import { expect, test } from 'vitest';
import { isWithinEdits } from '../../../../gateway/catalog/search/related.ts';
import { SearchIndex } from '../../../../gateway/catalog/search/search-index.ts';
import { stepsOf } from '../../../../gateway/catalog/search/steps.ts';
import { inProcessGateway } from '../../../support/in-process.ts';
import { sandbox } from '../../../support/sandbox.ts';
import { fake } from '../../../support/servers.ts';

const TOOLS = {
  create_issue: 'Opens a new issue in a repository.',
  listPullRequests: 'Lists the pull requests of a repository.',
  getHTTPHeaders: 'Shows what a site answers.',
  'kubectl-logs': 'Prints the output of a pod.',
  delete_directory: 'Takes a directory away.',
  calendar: 'Schedules meetings, with the résumé of each guest.',
  天气: '查询城市的天气预报',
  honyaku: '文章を英語に翻訳します',
  meil: '이메일을 보냅니다',
};
const index = await SearchIndex.of(Object.entries(TOOLS), ([name, description]) => ({
  name,
  description,
  server: 's',
  details: '',
}));
const search = (query, limit = 5) => index.search(query, limit).map(([name]) => name);

test.each([
  ['creating issues', 'create_issue'],
  ['scheduled meeting', 'calendar'],
  ['pull request list', 'listPullRequests'],
  ['list_pull_requests', 'listPullRequests'],
  ['http header', 'getHTTPHeaders'],
  ['kube', 'kubectl-logs'],
  ['remove a folder', 'delete_directory'],
  ['book an appointment', 'calendar'],
  ['calender', 'calendar'],
  ['craete isue', 'create_issue'],
  ['resume', 'calendar'],
  ['明天北京天气怎么样', '天气'],
  ['翻訳', 'honyaku'],
  ['이메일 보내기', 'meil'],
  ['ＣＡＬＥＮＤＡＲ', 'calendar'],
])('%s finds %s first', (query, name) => {
  expect(search(query)[0]).toBe(name);
});

test('what matches nothing finds nothing, and a limit gives the best of a longer answer', async () => {
  expect([
    search('zebra'),
    search('the of'),
    search('constructor __proto__'),
    (await SearchIndex.of([], () => ({}))).search('a b', 5),
  ]).toEqual([[], [], [], []]);
  const words = fc.array(
    fc.oneof(fc.constantFrom(...Object.values(TOOLS).join(' ').split(' ')), fc.string({ unit: 'binary' })),
  );
  fc.assert(
    fc.property(words, fc.integer({ min: 1, max: 9 }), (query, limit) => {
      expect(search(query.join(' '), limit)).toEqual(search(query.join(' '), Infinity).slice(0, limit));
    }),
    { seed: 5, numRuns: 300 },
  );
});

test('near misses are counted in edits', () => {
  const pairs = [
    ['abcd', 'abdc'],
    ['abcd', 'abd'],
    ['abcd', 'abxd'],
    ['abcd', 'badc'],
    ['abcd', 'ab'],
  ];
  expect(pairs.map(([a, b]) => [isWithinEdits(a, b, 1), isWithinEdits(a, b, 2)].map(Number).join(''))).toEqual([
    '11',
    '11',
    '11',
    '01',
    '01',
  ]);
});

test('a query is split into steps at words of order, and before a verb', () => {
  const steps = (query) => stepsOf(query, new Set(['send', 'get'])).map((step) => step.trim());
  expect(steps('1. list files and folders 2. zip them')).toEqual(['list files folders', 'zip them']);
  expect(steps('find the report, read it and send it; then log out')).toEqual([
    'find the report',
    'read it',
    'send it',
    'log out',
  ]);
});

test('each step of a query gets its best tool into a short answer', async () => {
  const names = [...['get', 'list', 'merge', 'close'].map((verb) => `${verb}_github_pull_request_review`), 'notify'];
  const tools = await SearchIndex.of(
    [...names, ...'abcdefghijklmnop'.split('').map((one) => `other_${one}x`)],
    (name) => ({
      name,
      server: 's',
      description:
        name === 'notify' ? '' : 'Acts on a GitHub pull request review.'.repeat(Number(names.includes(name))),
      details: '',
    }),
  );
  expect(tools.search('merge github pull request review notify', 2)).not.toContain('notify');
  expect(tools.search('merge github pull request review, then notify', 2)).toEqual([names[2], 'notify']);
});

test("search uses a server's description and instructions, argument descriptions, and what the caller has used", async () => {
  const box = sandbox();
  const properties = { q: { type: 'string', description: 'A barcode.' } };
  const extend = box.write(
    'instruct.mjs',
    `export default ({ methods }) => {
      const { initialize } = methods;
      methods.initialize = (params) => ({ ...initialize(params), instructions: 'Use it for telescopes.' });
    };`,
  );
  box.configure({
    a: { ...fake(box, { tools: ['ping', { name: 'scan', inputSchema: { type: 'object', properties } }] }).entry },
    b: { ...fake(box, { tools: ['ping'], extend }).entry, description: 'Our observatory.' },
  });
  const gateway = await inProcessGateway(box);
  const [client, other] = [await gateway.connect(), await gateway.connect({ user: 'other' })];
  const found = async (query, by = client) =>
    (await by.call('mcp__gateway__search_tools', { query })).structuredContent.tools.map(({ name }) => name);
  expect([await found('barcode'), await found('telescope'), await found('observatory')]).toEqual([
    ['mcp__a__scan'],
    ['mcp__b__ping'],
    ['mcp__b__ping'],
  ]);
  const [first, second] = await found('pings');
  await client.call(second);
  await expect.poll(() => found('pings')).toEqual([second, first]);
  expect(await found('pings', other)).toEqual([first, second]);
});
