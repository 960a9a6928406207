const whole = new Intl.NumberFormat();
const money = new Intl.NumberFormat(undefined, { style: 'currency', currency: 'USD' });
const timeOfDay = new Intl.DateTimeFormat(undefined, { timeStyle: 'medium', hourCycle: 'h23' });
const minuteOfDay = new Intl.DateTimeFormat(undefined, { timeStyle: 'short', hourCycle: 'h23' });
const day = new Intl.DateTimeFormat(undefined, { month: 'short', day: 'numeric' });

export const NONE = '–';

export function count(amount: number): string {
  return whole.format(amount);
}

export function counted(amount: number, one: string, many = `${one}s`): string {
  return `${count(amount)} ${amount === 1 ? one : many}`;
}

/** Null is an unknown cost, of which `atLeast` is known. */
export function dollars(amount: number | null, atLeast = 0): string {
  if (amount === null) return atLeast > 0 ? `Over ${dollars(atLeast)}` : 'Unknown';
  return money.format(amount);
}

export function formatSpan(milliseconds: number): string {
  const seconds = Math.max(0, Math.floor(milliseconds / 1000));
  if (seconds < 60) return `${seconds} s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min`;
  return seconds < 172_800 ? `${Math.floor(seconds / 3600)} h` : `${Math.floor(seconds / 86_400)} days`;
}

export function latency(milliseconds: number | null): string {
  if (milliseconds === null) return NONE;
  if (milliseconds > 100_000) return formatSpan(milliseconds);
  if (milliseconds >= 1000) return `${Number((milliseconds / 1000).toFixed(1))} s`;
  return `${milliseconds < 10 ? Number(milliseconds.toPrecision(2)) : Math.round(milliseconds)} ms`;
}

export function formatMinute(time: number): string {
  return minuteOfDay.format(time);
}

/** Formats a time, with the date unless it is today. */
export function formatTime(time: string): string {
  const date = new Date(time);
  const isToday = date.toDateString() === new Date().toDateString();
  return isToday ? timeOfDay.format(date) : `${day.format(date)}, ${minuteOfDay.format(date)}`;
}

/** A file or a rule's citation, without its folders. */
export function lastPart(path: string): string {
  return path.replace(/^.*[\\/]/, '');
}

/** Indents JSON without parsing it, so that a long number keeps every digit. */
export function indented(json: string): string {
  let depth = 0;
  const newLine = (): string => `\n${'  '.repeat(Math.min(depth, 40))}`;
  return json.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|\{\s*\}|\[\s*\]|[{}[\],:]|\s+/g, (token) => {
    if (token === '{' || token === '[') depth++;
    if (token === '}' || token === ']') depth--;
    if (token === '{' || token === '[' || token === ',') return token + newLine();
    if (token === '}' || token === ']') return newLine() + token;
    return token === ':' ? ': ' : token.trim();
  });
}

export interface JsonPart {
  text: string;
  /** The part is a string with several lines, without its quotes. */
  isLines: boolean;
}

const UNESCAPED: Partial<Record<string, string>> = { '\\n': '\n', '\\t': '\t', '\\"': '"', '\\\\': '\\' };

/** Indented JSON, in which each value with several lines is a part of its own. Invisible characters stay escaped. */
export function jsonParts(json: string): JsonPart[] {
  const text = indented(json);
  const parts: JsonPart[] = [];
  let from = 0;
  for (const { 0: token, index } of text.matchAll(/"[^"\\]*(?:\\.[^"\\]*)*"/g)) {
    const end = index + token.length;
    if (!token.includes('\\n') || text[end] === ':') continue;
    const lines = token.slice(1, -1).replace(/\\./g, (escape) => UNESCAPED[escape] ?? escape);
    if (!lines.includes('\n')) continue;
    parts.push({ text: text.slice(from, index), isLines: false }, { text: lines, isLines: true });
    from = end + (/^,?\n?/.exec(text.slice(end, end + 2))?.[0].length ?? 0);
  }
  return [...parts, { text: text.slice(from), isLines: false }];
}

/** A command as one line, in which no word can look like two. */
export function commandLine(words: readonly string[]): string {
  return words.map((word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : JSON.stringify(word))).join(' ');
}

/** Control and formatting characters, apart from tabs, line feeds and the joiners that scripts and emoji need. */
const HIDDEN = /(?![\t\n\u200c\u200d])[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\u{e0000}-\u{e01ef}]/gu;

/** Shows as escapes the characters that could hide or reorder the text around them. */
export function withVisibleControls(text: string): string {
  const escape = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return text.replaceAll('\r\n', '\n').replace(HIDDEN, (found) => found.replace(/[^]/g, escape));
}
