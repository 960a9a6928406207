import { existsSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { Command, InvalidArgumentError, Option } from 'commander';
import { scenarioOf, TABLES } from './scenarios.js';
import { PRODUCTS, SUBJECTS } from './subjects.js';

const SCENARIOS = [...new Set(TABLES.map(scenarioOf))];

export const listOf = (known) => (text) => {
  const names = text.split(',');
  if (names.every((name) => known.includes(name))) return names;
  throw new InvalidArgumentError(`Choose from ${known.join(', ')}.`);
};

export function count(text) {
  if (!/^[1-9]\d{0,2}$/.test(text)) throw new InvalidArgumentError('Give a whole number from 1 to 999.');
  return Number(text);
}

/** The folder is checked now, so that the results of a long run are not lost at its end. */
function newFile(path) {
  if (!existsSync(dirname(resolve(path)))) throw new InvalidArgumentError('Its folder does not exist.');
  return path;
}

export function parseOptions() {
  const only = listOf([...new Set([...SCENARIOS, ...TABLES.map(({ id }) => id)])]);
  return new Command('npm run bench --')
    .description(
      'Measures the gateway beside a bare relay and its peers. docs/reference/performance.md has the method.',
    )
    .option('--only <scenarios>', `some of ${SCENARIOS.join(',')}`, only)
    .option('--subjects <names>', `some of ${PRODUCTS.join(',')}`, listOf(PRODUCTS))
    .option('--rounds <count>', 'how many rounds follow the warm-up', count, 7)
    .option('--json <file>', 'save every sample', newFile)
    .option('--profile <folder>', 'run the gateway under --cpu-prof', (path) => resolve(path))
    .addOption(new Option('--write', 'put the results in the docs').conflicts(['only', 'subjects', 'profile']))
    .addOption(
      new Option('--from <file>', 'report what --json saved, and measure nothing').conflicts([
        'only',
        'subjects',
        'rounds',
        'json',
        'profile',
      ]),
    )
    .exitOverride(({ exitCode }) => process.exit(exitCode && 2))
    .parse()
    .opts();
}

/** The tables that were asked for, with only the rows of these products. */
export function select(only, products) {
  return TABLES.filter((table) => !only || only.includes(table.id) || only.includes(scenarioOf(table)))
    .map((table) => ({
      ...table,
      rows: table.rows.filter(({ subject }) => products.includes(SUBJECTS[subject].product)),
    }))
    .filter(({ rows }) => rows.length > 0);
}
