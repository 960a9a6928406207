import { UserError } from '../system/error-text.ts';

export interface Place {
  file: string;
  line: number;
  column: number;
}

/** Something wrong in a file that people write. */
export interface Problem extends Place {
  message: string;
  /** Set where everything still works. */
  isWarning?: boolean;
}

export function startOf(file: string): Place {
  return { file, line: 1, column: 1 };
}

export function formatProblem({ file, line, column, message }: Problem): string {
  return `${file}:${line}:${column}: ${message}`;
}

export const MOST_PROBLEMS = 100;

/** A file can have a fault in each of its values, and every one would be logged, kept and shown. */
export function abridged(problems: Problem[]): Problem[] {
  const [shown, rest] = [problems.slice(0, MOST_PROBLEMS), problems.slice(MOST_PROBLEMS)];
  if (!rest[0]) return problems;
  const next = rest.find(({ isWarning }) => !isWarning) ?? rest[0];
  return [...shown, { ...next, message: `${rest.length} more problems are not shown.` }];
}

/** The file cannot be used at all. */
export class BrokenFile extends UserError {
  readonly problems: Problem[];

  constructor(all: Problem[]) {
    const problems = abridged(all);
    super(problems.map(formatProblem).join('\n'));
    this.problems = problems;
  }

  static at(place: Place, message: string): BrokenFile {
    return new BrokenFile([{ ...place, message }]);
  }
}
