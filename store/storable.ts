/** Postgres stores neither a NUL nor half a surrogate pair, and one such text must not fail a whole write. */
export function storable(value: unknown): unknown {
  return typeof value === 'string' ? value.replace(/\0|\p{Cs}/gu, '\ufffd') : value;
}
