import { Json } from '../../protocol/json.ts';
import { ELICIT, type Question } from '../../protocol/questions.ts';
import { printable } from '../../system/printable.ts';

export type Choice = 'once' | 'always' | 'no';

/** The key of our question among the `inputRequests` of a round. */
export const PROMPT_KEY = 'gateway_approval';

export interface Prompt {
  /** Such as: the tool "x" of server "y". */
  subject: string;
  args: Json;
  isCut: boolean;
  reason: string | undefined;
  offersAlways: boolean;
}

const LABELS: Record<Choice, string> = { once: 'Allow once', always: 'Always allow this tool', no: 'Do not allow' };

/** One argument a line, each as JSON, so that no value can pass for another line of the prompt. */
export function argumentLines(args: Json): string[] {
  return [...args.members].map(([key, { text }]) =>
    printable(`${/^[\w.-]+$/.test(key) ? key : JSON.stringify(key)}: ${text}`),
  );
}

/** The form has no default, so that a client which fills in forms by itself approves nothing. */
export function approvalQuestion({ subject, args, isCut, reason, offersAlways }: Prompt): Question {
  const choices: Choice[] = offersAlways ? ['once', 'always', 'no'] : ['once', 'no'];
  const lines = argumentLines(args);
  const message = [
    printable(`Allow ${subject}?`),
    ...(reason ? [printable(reason)] : []),
    '',
    ...(lines.length > 0 ? lines : ['It has no arguments.']),
    ...(isCut ? ['', 'Parts are hidden because they are long or secret.'] : []),
  ].join('\n');
  const decision = {
    type: 'string',
    title: 'Decision',
    enum: choices,
    enumNames: choices.map((choice) => LABELS[choice]),
  };
  return {
    method: ELICIT,
    params: Json.of({ message, requestedSchema: { type: 'object', properties: { decision }, required: ['decision'] } }),
  };
}

/** Absent unless a person chose. A bare decline may come from the editor itself, so it is no answer. */
export function choiceIn(answer: Json | undefined, offersAlways: boolean): Choice | undefined {
  const choice = answer?.string('action') === 'accept' ? answer.get('content')?.string('decision') : undefined;
  return choice === 'once' || choice === 'no' || (choice === 'always' && offersAlways) ? choice : undefined;
}
