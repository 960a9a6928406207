/** Postgres refuses a NUL, and each driver has its own way with half of a surrogate pair. */
const UNSTORABLE = /\0|\p{Cs}/gu;

/** For prose. A name is never mended, since two names could become one. */
export function storable(text: string): string {
  return text.replace(UNSTORABLE, '\uFFFD');
}

export function isStorable(text: string): boolean {
  return storable(text) === text;
}

export function timestamp(time: number): string {
  return new Date(time).toISOString();
}
