import { relatedTo } from './related.ts';
import { termsOf } from './terms.ts';

const MAX_QUERY_LENGTH = 4000;
const MAX_STEPS = 8;

/** Line breaks, the numbers of a list, and the words and marks that put things in order. */
const NEXT_STEP = new RegExp(
  [
    '[\n;；。]',
    /(?:^|\s)\d{1,2}[.)]\s/.source,
    /\b(?:then|afterwards?|after that|finally)\b/.source,
    '然后|接着|最后',
  ].join('|'),
  'i',
);
/** These start a step only before a verb, as in "read it and send it", but not in "files and folders". */
const MAY_START_STEP = /[.,] +(?:and +)?| and +/i;

/** Splits a query that asks for several things. `verbs` are the terms with which the tools' names begin. */
export function stepsOf(query: string, verbs: ReadonlySet<string>): string[] {
  const startsWithVerb = (text: string): boolean => {
    const [first = ''] = termsOf(/^\S*/.exec(text)?.[0] ?? '');
    return verbs.has(first) || relatedTo(first).some((term) => verbs.has(term));
  };
  const steps: string[] = [];
  for (const part of query.slice(0, MAX_QUERY_LENGTH).split(NEXT_STEP)) {
    for (const [at, clause] of part.split(MAY_START_STEP).entries())
      steps.push(at === 0 || startsWithVerb(clause) ? clause : `${steps.pop()} ${clause}`);
  }
  return steps.filter((step) => termsOf(step).length > 0).slice(0, MAX_STEPS);
}
