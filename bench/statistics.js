export function median(numbers) {
  const sorted = numbers.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

/** A row's figure in each round. It is undefined if the row did not run, or this system cannot give the figure. */
export function samplesOf(table, row, column) {
  const samples = table?.rows[row]?.samples[column];
  return samples?.every(Number.isFinite) ? samples : undefined;
}

/** Taken round by round, so that a slow spell of the machine touches both sides. */
export function ratios(samples, baseline) {
  return samples && baseline && samples.map((value, round) => value / baseline[round]);
}

/** Three digits that matter, or all of a larger number's. */
export function figure(number) {
  const digits = number >= 100 ? 0 : number >= 10 ? 1 : number >= 0.1 ? 2 : 3;
  return number.toLocaleString('en', { minimumFractionDigits: digits, maximumFractionDigits: digits });
}
