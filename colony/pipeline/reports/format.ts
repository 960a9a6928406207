import type { Repo } from '../store/schema.ts';

/** A report has the same content as data and as text. This file has the formatting that reports share. */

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

/** Rounds a cost, because floating-point sums have many meaningless digits. */
export function usd(cost: number): number {
  return Math.round(cost * 10_000) / 10_000;
}

export function dollars(cost: number): string {
  return `$${cost.toFixed(2)}`;
}

/** A sum over runs. An unknown cost is never counted as zero, so one such run makes the whole sum unknown. */
export interface Cost {
  cost_usd: number | null;
  known_cost_usd: number;
  unknown_cost_runs: number;
}

export function costOf(known: number, unknownRuns: number): Cost {
  return { cost_usd: unknownRuns > 0 ? null : usd(known), known_cost_usd: usd(known), unknown_cost_runs: unknownRuns };
}

export function formatCost({ known_cost_usd: known, unknown_cost_runs: runs }: Omit<Cost, 'cost_usd'>): string {
  if (runs === 0) return dollars(known);
  return known === 0 ? 'unknown' : `${dollars(known)}, plus ${runs === 1 ? '1 run' : `${runs} runs`} of unknown cost`;
}

export function formatSeconds(inSeconds: number): string {
  if (inSeconds < 120) return `${inSeconds} s`;
  if (inSeconds < 7200) return `${Math.round(inSeconds / 60)} min`;
  return inSeconds < 172_800 ? `${Math.round(inSeconds / 3600)} h` : `${Math.round(inSeconds / 86_400)} days`;
}

/** Collapses whitespace, so that text written by others cannot add rows to a report. */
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

/** Never returns an empty list, because SQL does not allow one. */
export function idsOf(repos: Repo[]): number[] {
  return repos.length > 0 ? repos.map(({ id }) => id) : [0];
}

/** The filters that were given, for `where.and`. */
export function definedOnly<T extends object>(filters: T): { [Key in keyof T]?: Exclude<T[Key], undefined> } {
  return Object.fromEntries(Object.entries(filters).filter(([, value]) => value !== undefined)) as never;
}
