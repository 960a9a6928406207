export function median(numbers) {
  const sorted = numbers.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

/** A row's figure in each round. It is undefined if the row did not run, or this system cannot give the figure. */
export function samplesOf(table, row, column) {
  const samples = table?.rows[row]?.samples[column];
  return samples?.every(Number.isFinite) ? samples : undefined;
}

/** Ratios are taken round by round, so that a slow period of the machine affects both sides. */
export function ratios(samples, baseline) {
  return samples && baseline && samples.map((value, round) => value / baseline[round]);
}

/** Formats a number with three significant digits, or with all the whole digits of a larger number. */
export function figure(number) {
  let digits = 3;
  if (number >= 100) digits = 0;
  else if (number >= 10) digits = 1;
  else if (number >= 0.1) digits = 2;
  return number.toLocaleString('en', { minimumFractionDigits: digits, maximumFractionDigits: digits });
}
