import type { Answer } from './answer.ts';

/** What a state's `constraint_handling` does with the standing constraints that an agent says are broken. */
export type ConstraintHandling = 'none' | 'report' | 'enforce';

/** An unknown word may be meant as a restriction, so it enforces. */
export function constraintHandling(declared: string | undefined): ConstraintHandling {
  if (declared === undefined || declared === 'none') return 'none';
  return /^(?:surface|report)/.test(declared) ? 'report' : 'enforce';
}

export const CONSTRAINT_BRIEFS: Record<ConstraintHandling, string> = {
  none: '',
  report: 'If the work breaks one of these, say so in "constraints".',
  enforce: 'In "constraints", say for each of these whether the work keeps it. Work that breaks one is not accepted.',
};

/** One finding for each broken constraint. Where they are enforced, one that the answer leaves out counts as broken. */
export function brokenConstraints(texts: string[], handling: ConstraintHandling, answer: Answer): Answer['findings'] {
  if (handling === 'none') return [];
  return texts.flatMap((text, at) => {
    const said = answer.constraints.filter(({ number }) => number === at + 1);
    const broken = said.find(({ kept }) => !kept);
    if (!broken && (said.length > 0 || handling === 'report')) return [];
    const title = `Constraint ${at + 1} is ${broken ? 'broken' : 'not confirmed'}`;
    return [{ category: 'constraint', severity: 'high', title, detail: `${text}\n${broken?.note ?? ''}`.trim() }];
  });
}
