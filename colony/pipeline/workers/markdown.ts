const LONGEST = 30_000;

/**
 * An agent's words, for posting under Colony's credentials. In a code block they are no command, mention nobody and
 * close no issue, and with comments broken they cannot pass for one of Colony's hidden marks.
 */
export function quoted(text: string): string {
  const shown = text
    .trim()
    .slice(0, LONGEST)
    .replaceAll('<!--', '<! --')
    .replace(/`{20,}/g, '```');
  const longestRun = (shown.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
  const fence = '`'.repeat(longestRun + 1);
  return shown && `${fence}text\n${shown}\n${fence}`;
}
