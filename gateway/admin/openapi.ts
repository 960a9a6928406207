import * as z from 'zod';
import { PRODUCT } from '../../system/product.ts';
import { communityPaths } from './community/openapi.ts';
import { OPERATIONS } from './operations/index.ts';
import type { Operation } from './operations/operation.ts';

const ERROR_RESPONSES = {
  400: 'The input is not valid, or the thing cannot be done. The error says why.',
  401: 'There is no valid token.',
  403: 'The token does not allow this.',
  429: 'This address has failed to sign in too often.',
  503: 'The database or the identity provider is away.',
};

const TEAM = {
  name: 'team',
  in: 'query',
  description: 'For operators: answer as for a member of these teams, separated by commas.',
  schema: { type: 'string' },
};

const WORKSPACE = {
  name: 'workspace',
  in: 'query',
  description: 'For operators: answer as in this workspace, which must be one that /api/overview lists.',
  schema: { type: 'string' },
};

function json(schema: object): object {
  return { 'application/json': { schema } };
}

function schemaOf(type: z.ZodType, io: 'input' | 'output'): z.core.JSONSchema.JSONSchema {
  const { $schema: _dialect, ...schema } = z.toJSONSchema(type, { io, unrepresentable: 'any' });
  return schema;
}

function describe(operationId: string, { method, summary, audience, isAuditExport, input, output }: Operation): object {
  const schema = schemaOf(input, 'input');
  const fields = Object.entries(method === 'GET' ? (schema.properties ?? {}) : {});
  const parameters = fields.map(([name, field]) => ({
    name,
    in: 'query',
    required: schema.required?.includes(name) ?? false,
    schema: field,
  }));
  const errors = Object.keys(ERROR_RESPONSES).map((status) => [status, { $ref: `#/components/responses/${status}` }]);
  return {
    operationId,
    summary,
    description:
      (audience === 'members' ? 'Open to members, for what is their own.' : 'For operators.') +
      (isAuditExport ? ' A read-only token may use it too.' : ''),
    parameters: [...parameters, ...(fields.some(([name]) => name === 'team') ? [] : [TEAM]), WORKSPACE],
    requestBody: method === 'GET' ? undefined : { content: json(schema) },
    responses: {
      200: { description: 'Done.', content: json(output ? schemaOf(output, 'input') : {}) },
      ...Object.fromEntries(errors),
    },
  };
}

/** The description of the API that can be reached over HTTP, made from the operations themselves. */
export function openApi(): object {
  const paths = communityPaths();
  for (const [name, operation] of Object.entries<Operation>(OPERATIONS)) {
    if (operation.audience === 'local') continue;
    (paths[operation.path] ??= {})[operation.method.toLowerCase()] = describe(name, operation);
  }
  const errorBody = json({ type: 'object', properties: { error: { type: 'string' } }, required: ['error'] });
  return {
    openapi: '3.1.0',
    info: { title: `${PRODUCT.name} admin API`, version: PRODUCT.version },
    security: [{ token: [] }],
    paths,
    components: {
      securitySchemes: { token: { type: 'http', scheme: 'bearer' } },
      responses: Object.fromEntries(
        Object.entries(ERROR_RESPONSES).map(([status, description]) => [status, { description, content: errorBody }]),
      ),
    },
  };
}
