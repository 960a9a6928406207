import { storable } from '../../text.ts';

export interface Command {
  name: string;
  /** The rest of its line. */
  argument: string;
  /** That, and the lines up to the next command. */
  text: string;
}

interface Fence {
  marks: string;
  /** That of the list item which holds it, and ends it by ending. */
  indent: number;
}

const FENCE = /^( {0,3})((?:(?:[-*+]|\d{1,9}[.)]) {1,4}){0,9})(`{3,}(?!.*`)|~{3,})/;
const QUOTE = /^ *(?:(?:[-*+]|\d{1,9}[.)]) +){0,9}>/;
const HTML_BLOCK = /^ {0,3}<(?:!--|pre\b|blockquote\b)/i;
const INLINE = /\\.|`+|<!--|-->|<\/?(?:pre|code|blockquote)(?=[\s>]|$)/gi;

/** Follows Markdown as far as it takes to tell what a person says from what they show. In doubt, a line is shown. */
class Prose {
  #fence: Fence | undefined;
  /** A quote runs on to the next blank line, with or without its ">". */
  #isQuoted = false;
  #isHidden = false;
  #openTags = 0;
  #openSpan: string | undefined;

  /** Takes each line in turn, and says whether it begins outside all quotes, code and HTML comments. */
  read(line: string): boolean {
    if (this.#isFenced(line)) return false;
    const isInHtml = this.#isHidden || this.#openTags > 0;
    const [opening, margin = '', bullets, marks] = (!isInHtml && FENCE.exec(line)) || [];
    if (marks) this.#fence = { marks, indent: bullets ? margin.length + bullets.length : 0 };
    if (opening || /^ *$/.test(line)) {
      this.#isQuoted = false;
      this.#openSpan = undefined;
      return false;
    }
    if (HTML_BLOCK.test(line)) this.#openSpan = undefined;
    this.#isQuoted ||= QUOTE.test(line);
    const isProse = !isInHtml && !this.#isQuoted && !this.#openSpan;
    for (const [token] of line.matchAll(INLINE)) this.#take(token);
    return isProse;
  }

  #isFenced(line: string): boolean {
    if (!this.#fence) return false;
    const { marks, indent } = this.#fence;
    const depth = line.search(/[^ ]/);
    const hasLeftItem = depth !== -1 && depth < indent;
    const closes = depth <= indent + 3 && line.startsWith(marks, depth) && /^ *(?:`+|~+) *$/.test(line);
    if (hasLeftItem || closes) this.#fence = undefined;
    return !hasLeftItem;
  }

  #take(token: string): void {
    if (this.#isHidden) this.#isHidden = token !== '-->';
    else if (this.#openSpan) this.#openSpan = token === this.#openSpan ? undefined : this.#openSpan;
    else if (token.startsWith('`')) this.#openSpan = token;
    else if (token === '<!--') this.#isHidden = true;
    else if (token.startsWith('</')) this.#openTags = Math.max(0, this.#openTags - 1);
    else if (token.startsWith('<')) this.#openTags++;
  }
}

/** A command begins a line. `root` is one word. */
export function parseCommands(body: string, root: string): Command[] {
  const pattern = new RegExp(`^ {0,3}/${root}:([\\w-]{1,100})(?=\\s|$)`, 'i');
  const prose = new Prose();
  const found: { name: string; lines: string[] }[] = [];
  for (const line of storable(body)
    .replace(/^\uFEFF/, '')
    .split(/\r\n?|\n/)) {
    const [command, name] = (prose.read(line.replaceAll('\t', '    ')) && pattern.exec(line)) || [];
    if (command && name) found.push({ name: name.toLowerCase(), lines: [line.slice(command.length)] });
    else found.at(-1)?.lines.push(line);
  }
  return found.map(({ name, lines }) => ({ name, argument: (lines[0] ?? '').trim(), text: lines.join('\n').trim() }));
}

/** What a comment says ahead of anything that looks like a command. */
export function beforeCommands(body: string, root: string): string {
  return (body.split(new RegExp(`^ {0,3}/${root}:`, 'im'))[0] ?? '').trim();
}

/** Gives a command as it is typed, for a comment of Colony's. */
export function spelling(root: string): (name: string) => string {
  return (name) => `\`/${root}:${name}\``;
}
