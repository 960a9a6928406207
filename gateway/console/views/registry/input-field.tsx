import type { VNode } from 'preact';
import type { OperationOutput } from '../../api/operations.ts';
import { Field } from '../../parts/field.tsx';

export type Input = OperationOutput<'registryAdd'>['inputs'][number];

/** The prefix keeps a listing's names apart from the form's own. */
function fieldName({ name }: Input): string {
  return `input ${name}`;
}

export function valuesIn(fields: Record<string, string>, inputs: Input[]): Record<string, string[]> {
  const entries = inputs.map((input) => {
    const lines = (fields[fieldName(input)] ?? '').split('\n').map((line) => line.trim());
    return [input.name, lines.filter(Boolean)] as const;
  });
  return Object.fromEntries(entries.filter(([, values]) => values.length > 0));
}

function hintFor({ description, secret, repeated, format, default: usual }: Input): string {
  const hints = [
    description,
    secret && 'It goes in the vault.',
    repeated && !secret && 'One on each line.',
    format === 'filepath' && "A full path on the gateway's machine.",
    usual && `The default is ${usual}.`,
  ];
  return hints.filter(Boolean).join(' ');
}

/** One value that a listing leaves to the person. */
export function InputField({ input }: { input: Input }): VNode {
  const { name, secret, repeated, format, placeholder } = input;
  const required = input.required && !input.default;
  const choices = format === 'boolean' && input.choices.length === 0 ? ['true', 'false'] : input.choices;
  const shared = { name: fieldName(input), required, autoComplete: 'off' };
  return (
    <Field label={required ? name : `${name} (optional)`} hint={hintFor(input)}>
      {(control) => {
        if (secret) return <input type="password" {...control} {...shared} />;
        if (repeated) return <textarea rows={2} spellcheck={false} {...control} {...shared} />;
        if (choices.length === 0)
          return <input placeholder={placeholder ?? undefined} autoCapitalize="off" {...control} {...shared} />;
        return (
          <select {...control} {...shared}>
            {['', ...choices].map((choice) => (
              <option key={choice} value={choice}>
                {choice}
              </option>
            ))}
          </select>
        );
      }}
    </Field>
  );
}
