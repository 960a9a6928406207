// Judges a run and prints its score.

// A skip means that the gateway hid a capability, or did not pass a request on.
const FAULTS = new Set(['FAILURE', 'WARNING', 'SKIPPED']);

/** Returns whether every planned scenario ran and passed with no fault. */
export function report(title, plan, results) {
  const faults = new Map([...plan.required, ...plan.extra].map((name) => [name, findFaults(results.get(name))]));
  const score = (names) => `${names.filter((name) => faults.get(name).length === 0).length} of ${names.length}`;
  console.log(`${title}: ${score(plan.required)} required, ${score(plan.extra)} extra`);
  for (const [name, lines] of faults) {
    for (const line of lines) console.log(`  ${name}: ${line}`);
  }
  return [...faults.values()].every((lines) => lines.length === 0);
}

function findFaults(checks) {
  if (checks === undefined) return ['did not run'];
  const faults = checks.filter(({ status }) => FAULTS.has(status)).map(describe);
  if (faults.length === 0 && !checks.some(({ status }) => status === 'SUCCESS')) return ['passed no check'];
  return faults;
}

function describe(check) {
  return `${check.status} ${check.id}: ${check.errorMessage ?? check.description}`;
}
