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

/** The file cannot be used at all. */
export class BrokenFile extends UserError {
  constructor(readonly problems: Problem[]) {
    super(problems.map(formatProblem).join('\n'));
  }

  static at(place: Place, message: string): BrokenFile {
    return new BrokenFile([{ ...place, message }]);
  }
}
