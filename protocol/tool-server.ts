import * as z from 'zod';
import { isStoreUnavailable } from '../store/unavailable.ts';
import { check } from '../system/check.ts';
import { UserError } from '../system/error-text.ts';
import { toModern } from './bridge.ts';
import type { Cancellation } from './cancellation.ts';
import { Meta, MODERN_VERSION } from './eras.ts';
import { ERROR_KEY, RpcCode, RpcError } from './errors.ts';
import { Json, type JsonRecord } from './json.ts';
import { type Reply, success } from './replies.ts';

/** An MCP server of the modern era that lives in this process, described as data. */

export interface ToolRequest {
  /** The caller's identity, as the gateway established it. It never comes from the message. */
  context: unknown;
  cancellation: Cancellation;
  progress: (progress: number, total?: number, message?: string) => void;
}

export interface ToolAnswer<Data = unknown> {
  text: string;
  /** The structured content. */
  data: Data;
  /** More content blocks, which follow the text. */
  blocks?: unknown[];
  _meta?: JsonRecord;
}

export interface Tool<Input extends z.ZodType = z.ZodType, Output extends z.ZodType = z.ZodType> {
  name: string;
  title: string;
  description: string;
  annotations: { readOnlyHint: boolean; destructiveHint?: boolean; idempotentHint?: boolean; openWorldHint: boolean };
  input: Input;
  output?: Output;
  /** A `UserError` becomes an error result that the model can read. */
  run(input: z.output<Input>, request: ToolRequest): Promise<ToolAnswer<z.input<Output>>>;
}

/**
 * A tool's refusal with a code for programs. The code starts the text, and is also in `_meta` like the gateway's codes.
 */
export class ToolError<Code extends string = string> extends UserError {
  constructor(
    readonly code: Code,
    message: string,
    readonly details: JsonRecord = {},
  ) {
    super(message);
  }
}

export interface PromptDefinition {
  name: string;
  title: string;
  description: string;
  arguments: { name: string; description: string; required?: boolean }[];
  /** Returns the text of the prompt's user message. */
  text: (values: Record<string, string | undefined>) => string;
}

export interface ToolServer {
  info: { name: string; version: string };
  instructions?: string;
  tools: Tool[];
  prompts?: PromptDefinition[];
  /** Makes the refusal of invalid arguments a `ToolError` with this code, which lists the faulty `fields`. */
  invalidInputCode?: string;
  /** Releases whatever its tools have opened. */
  close?(): Promise<void>;
}

export function tool<Input extends z.ZodType, Output extends z.ZodType>(definition: Tool<Input, Output>): Tool {
  return definition;
}

/** Omits `$schema`, which has the default value, and the bounds that Zod gives every integer. Both only cost tokens. */
function jsonSchema(schema: z.ZodType, io: 'input' | 'output'): object {
  const { $schema: _dialect, ...generated } = z.toJSONSchema(schema, {
    io,
    override: ({ jsonSchema: node }) => {
      if (node.maximum === Number.MAX_SAFE_INTEGER) delete node.maximum;
      if (node.minimum === Number.MIN_SAFE_INTEGER) delete node.minimum;
      delete node.propertyNames;
      // A later release may add fields to an answer.
      if (io === 'output' && node.additionalProperties === false) delete node.additionalProperties;
    },
  });
  return generated;
}

function definitionOf({ name, title, description, annotations, input, output }: Tool): object {
  return {
    name,
    title,
    description,
    inputSchema: jsonSchema(input, 'input'),
    outputSchema: output && jsonSchema(output, 'output'),
    annotations,
  };
}

function errorResult(error: UserError): Reply {
  const coded = error instanceof ToolError ? (error as ToolError) : undefined;
  return success({
    content: [{ type: 'text', text: coded ? `${coded.code}: ${error.message}` : error.message }],
    isError: true,
    _meta: coded && { [ERROR_KEY]: { code: coded.code, ...coded.details } },
  });
}

/** A long list of bad items has one issue for each item, and the reply must not grow with the list. */
const MAX_ISSUES = 20;
const MAX_ISSUE_LENGTH = 500;

const STORE_UNAVAILABLE = 'The database is unavailable. Try again shortly, but first look whether a change was saved.';

function invalidInput(error: z.ZodError, code: string | undefined): UserError {
  const issues = error.issues
    .slice(0, MAX_ISSUES)
    .map((issue) => ({ ...issue, message: issue.message.slice(0, MAX_ISSUE_LENGTH) }));
  const text = `The arguments are not valid.\n${z.prettifyError({ issues })}`;
  if (code === undefined) return new UserError(text);
  return new ToolError(code, text, { fields: issues.map(({ path, message }) => ({ field: path.join('.'), message })) });
}

async function callTool({ tools, invalidInputCode }: ToolServer, params: Json, request: ToolRequest): Promise<Reply> {
  const found = tools.find(({ name }) => name === params.string('name'));
  if (!found) throw new RpcError(RpcCode.invalidParams, `Unknown tool: ${params.string('name')}`);
  const input = check(found.input, params.get('arguments')?.value ?? {});
  if (!input.success) return errorResult(invalidInput(input.error, invalidInputCode));
  try {
    const { text, data, blocks = [], _meta } = await found.run(input.data, request);
    return success({ content: [{ type: 'text', text }, ...blocks], structuredContent: data, _meta });
  } catch (error) {
    // The original message may contain the database's address.
    if (isStoreUnavailable(error)) return errorResult(new ToolError('STORE_UNAVAILABLE', STORE_UNAVAILABLE));
    if (error instanceof UserError) return errorResult(error);
    throw error;
  }
}

function getPrompt({ prompts }: ToolServer, params: Json): Reply {
  const found = prompts?.find(({ name }) => name === params.string('name'));
  if (!found) throw new RpcError(RpcCode.invalidParams, `Unknown prompt: ${params.string('name')}`);
  const values = Object.fromEntries(
    found.arguments.map(({ name }) => [name, params.object('arguments')?.string(name)]),
  );
  const missing = found.arguments.find(({ name, required }) => required && !values[name]);
  if (missing) throw new RpcError(RpcCode.invalidParams, `The prompt needs the argument "${missing.name}".`);
  const content = { type: 'text', text: found.text(values) };
  return success({ description: found.description, messages: [{ role: 'user', content }] });
}

export async function answer(server: ToolServer, method: string, params: Json, request: ToolRequest): Promise<Reply> {
  const { info, instructions, tools, prompts } = server;
  switch (method) {
    case 'server/discover':
      return toModern(
        method,
        success({
          supportedVersions: [MODERN_VERSION],
          capabilities: { tools: {}, prompts: prompts && {} },
          instructions,
          _meta: { [Meta.serverInfo]: info },
        }),
      );
    case 'tools/list':
      return toModern(method, { result: Json.of({ tools: tools.map(definitionOf) }) });
    case 'tools/call':
      return toModern(method, await callTool(server, params, request));
    case 'prompts/list':
      return toModern(method, success({ prompts: (prompts ?? []).map(({ text: _text, ...listed }) => listed) }));
    case 'prompts/get':
      return toModern(method, getPrompt(server, params));
    default:
      throw new RpcError(RpcCode.methodNotFound, `Method not found: ${method}`);
  }
}
