import type { Repo } from '../store/schema.ts';

/** What the reports share: how a value is written in data, and in text. */

export interface Report<Data> {
  data: Data;
  text: string;
}

export function iso(time: number): string;
export function iso(time: number | null | undefined): string | null;
export function iso(time: number | null | undefined): string | null {
  return typeof time === 'number' ? new Date(time).toISOString() : null;
}

export function seconds(milliseconds: number): number {
  return Math.round(milliseconds / 1000);
}

/** Sums of floating-point costs have long tails. */
export function usd(cost: number): number {
  return Math.round(cost * 10_000) / 10_000;
}

export function dollars(cost: number): string {
  return `$${cost.toFixed(2)}`;
}

export function span(inSeconds: number): string {
  if (inSeconds < 120) return `${inSeconds} s`;
  if (inSeconds < 7200) return `${Math.round(inSeconds / 60)} min`;
  return inSeconds < 172_800 ? `${Math.round(inSeconds / 3600)} h` : `${Math.round(inSeconds / 86_400)} days`;
}

/** Text that others wrote stays on its own row. */
export function oneLine(text: string): string {
  return text.replace(/\s+/g, ' ').trim();
}

type Part = string | false | null | undefined;

export function lines(...parts: (Part | Part[])[]): string {
  return parts.flat().filter(Boolean).join('\n');
}

export function bullets(heading: string, rows: string[]): string[] {
  return rows.length > 0 ? [heading, ...rows.map((row) => `- ${oneLine(row)}`)] : [];
}

/** Never empty, which SQL does not allow a list to be. */
export function idsOf(repos: Repo[]): number[] {
  return repos.length > 0 ? repos.map(({ id }) => id) : [0];
}

/** The filters that were given, for `where.and`. */
export function given<T extends object>(filters: T): { [Key in keyof T]?: Exclude<T[Key], undefined> } {
  return Object.fromEntries(Object.entries(filters).filter(([, value]) => value !== undefined)) as never;
}
