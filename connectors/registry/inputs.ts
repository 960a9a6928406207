import * as z from 'zod';
import { UserError } from '../../system/error-text.ts';
import { isSecretName } from '../../system/secrets.ts';
import type { ListedArgument, ListedInput } from './schema.ts';

/** Fills in the arguments, variables and headers that a listing leaves to the person. */

export const inputSchema = z.object({
  name: z.string(),
  description: z.string().nullable(),
  required: z.boolean(),
  secret: z.boolean(),
  repeated: z.boolean(),
  format: z.enum(['string', 'number', 'boolean', 'filepath']),
  default: z.string().nullable(),
  placeholder: z.string().nullable(),
  choices: z.array(z.string()),
});

export type Input = z.output<typeof inputSchema>;

/** The person's values by input, as servers.json would have them, so `${…}` is a variable. */
export type Values = Record<string, string[]>;

/** A piece of a value. A registry's text is literal, and only the person's may hold a variable. */
interface Piece {
  text: string;
  isLiteral: boolean;
}

/** Without this, a listing could send itself `${secret:…}` or any variable of the person's shell. */
export function literal(text: string): string {
  return text.replaceAll('${', () => '$${');
}

function written(pieces: Piece[]): string {
  const runs: Piece[] = [];
  for (const piece of pieces.filter(({ text }) => text !== '')) {
    const last = runs.at(-1);
    if (last?.isLiteral && piece.isLiteral) last.text += piece.text;
    else runs.push({ ...piece });
  }
  return runs.map(({ text, isLiteral }) => (isLiteral ? literal(text) : text)).join('');
}

/** Why a value does not fit its input, if it does not. A variable's value is not known yet, so it always fits. */
export function faultOf({ format, choices }: Input, value: string): string | undefined {
  if (value.includes('${')) return undefined;
  if (choices.length > 0 && !choices.includes(value)) return `must be one of ${choices.join(', ')}`;
  if (format === 'number' && !/^-?\d+(?:\.\d+)?$/.test(value)) return 'must be a number';
  return format === 'boolean' && value !== 'true' && value !== 'false' ? 'must be true or false' : undefined;
}

/** Renders a listing's values, and notes each input that it meets. A required input without a value reads `<name>`. */
export class InputForm {
  readonly inputs = new Map<string, Input>();
  readonly missing = new Set<string>();

  constructor(private readonly values: Values) {}

  /** The value of a variable or header. Undefined if it is optional and has none. */
  value(name: string, input: ListedInput): string | undefined {
    return this.#render(name, input, false)[0];
  }

  /** The words of a command line, without the `implied` ones. */
  words(listed: ListedArgument[], implied: string[] = []): string[] {
    // Some listings repeat the switches that every entry of their kind has anyway.
    const own = listed.filter(({ name, value }) => !implied.includes(name ?? value ?? ''));
    return own.flatMap((argument, at) => {
      const flag = argument.type === 'named' && argument.name ? literal(argument.name) : undefined;
      const name = flag?.replace(/^-+/, '') || argument.valueHint || `argument${at + 1}`;
      return this.#render(name, argument, argument.isRepeated === true).flatMap((value) => {
        if (!flag) return [value];
        if (argument.format !== 'boolean' || argument.value !== undefined) return value === '' ? [flag] : [flag, value];
        if (value === 'false') return argument.default === 'true' ? [`${flag}=false`] : [];
        return [value === 'true' ? flag : `${flag}=${value}`];
      });
    });
  }

  /** Throws if a value was given for no input, or does not fit its input. */
  check(): void {
    for (const [name, values] of Object.entries(this.values)) {
      const input = this.inputs.get(name);
      const known = [...this.inputs.keys()].join(', ');
      if (!input)
        throw new UserError(`It takes no value "${name}". ${known ? `It takes ${known}.` : 'It takes none.'}`);
      const fault =
        values.length > 1 && !input.repeated
          ? 'takes only one value'
          : values.map((one) => faultOf(input, one)).find(Boolean);
      if (fault) throw new UserError(`${name} ${fault}.`);
    }
  }

  #render(name: string, input: ListedInput, repeated: boolean): string[] {
    if (input.value === undefined) return this.#answers(name, input, repeated).map((piece) => written([piece]));
    const { variables = {} } = input;
    const parts = input.value.split(/(\{[^{}]+\})/).map((text): Piece[] => {
      const key = text.slice(1, -1);
      const variable = text === `{${key}}` && Object.hasOwn(variables, key) ? variables[key] : undefined;
      if (!variable) return [{ text, isLiteral: true }];
      if (variable.value !== undefined) return [{ text: variable.value, isLiteral: true }];
      const isRequired = variable.isRequired || input.isRequired;
      // A variable inside a secret is secret too, unless the listing says which of them is.
      const isSecret = variable.isSecret ?? input.isSecret;
      return this.#answers(key, { ...variable, isRequired, isSecret }, repeated);
    });
    if (parts.some((answers) => answers.length === 0)) return [];
    const count = Math.max(...parts.map((answers) => answers.length));
    return Array.from({ length: count }, (_, at) =>
      written(parts.map((answers) => answers[at] ?? (answers.at(-1) as Piece))),
    );
  }

  #answers(name: string, input: ListedInput, repeated: boolean): Piece[] {
    const format = inputSchema.shape.format.catch('string').parse(input.format);
    const known = this.inputs.get(name);
    const looksSecret = format === 'string' && input.choices.length === 0 && isSecretName(name);
    this.inputs.set(name, {
      name,
      description: input.description ?? null,
      required: Boolean(input.isRequired || known?.required),
      secret: Boolean((input.isSecret ?? looksSecret) || known?.secret),
      repeated,
      format,
      default: input.default ?? null,
      placeholder: input.placeholder ?? null,
      choices: input.choices,
    });
    const given = Object.hasOwn(this.values, name) ? (this.values[name] as string[]) : [];
    if (given.length > 0) return given.map((text) => ({ text, isLiteral: false }));
    if (input.default) return [{ text: input.default, isLiteral: true }];
    if (!input.isRequired) return [];
    this.missing.add(name);
    return [{ text: `<${name}>`, isLiteral: true }];
  }
}
