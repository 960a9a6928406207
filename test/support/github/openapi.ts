import { readFileSync } from 'node:fs';

let checker;

/** Turns OpenAPI 3.0's schemas into JSON Schema, and closes objects: GitHub would ignore a misspelt field. */
function toJsonSchema(node, resolve) {
  if (Array.isArray(node)) return node.map((item) => toJsonSchema(item, resolve));
  if (typeof node !== 'object' || node === null) return node;
  const source = resolve(node);
  const schema = Object.fromEntries(
    Object.entries(source)
      .filter(([key]) => key !== 'nullable' && key !== 'example')
      .map(([key, value]) => [key, toJsonSchema(value, resolve)]),
  );
  if (schema.type === 'object' && schema.properties) schema.additionalProperties ??= false;
  return source.nullable ? { anyOf: [schema, { type: 'null' }] } : schema;
}

async function load(file) {
  const { Ajv } = await import('ajv');
  const options = { strict: false, validateFormats: false };
  const [exact, coercing] = [new Ajv(options), new Ajv({ ...options, coerceTypes: true })];
  const description = JSON.parse(readFileSync(file, 'utf8'));
  const resolve = (node) =>
    node?.$ref
      ?.split('/')
      .slice(1)
      .reduce((parent, key) => parent[key], description) ?? node;

  const operations = Object.entries(description.paths)
    .flatMap(([template, methods]) =>
      Object.entries(methods).map(([method, operation]) => {
        const parameters = (operation.parameters ?? []).map(resolve);
        const pattern = template.replace(/\{(.+?)\}/g, (_, name) => {
          const parameter = parameters.find((candidate) => candidate.name === name);
          if (parameter?.['x-multi-segment']) return '.*';
          return parameter?.schema?.type === 'integer' ? '\\d+' : '[^/]+';
        });
        const requestBody = resolve(operation.requestBody);
        return { method: method.toUpperCase(), template, pattern: new RegExp(`^${pattern}$`), parameters, requestBody };
      }),
    )
    .toSorted((one, other) => one.template.split('{').length - other.template.split('{').length);

  const validators = new Map();
  const violations = (ajv, schema, value, dataVar) => {
    if (!validators.has(schema)) validators.set(schema, ajv.compile(toJsonSchema(schema, resolve)));
    const validate = validators.get(schema);
    if (validate(value)) return [];
    return validate.errors.map(
      (error) => `${dataVar}${error.instancePath} ${error.message} ${JSON.stringify(error.params)}`,
    );
  };

  return ({ method, path, query, body }) => {
    if (path === '/graphql') return [];
    const operation = operations.find((candidate) => candidate.method === method && candidate.pattern.test(path));
    if (!operation) return ['no such operation'];
    const problems = Object.entries(query).flatMap(([name, value]) => {
      const parameter = operation.parameters.find((candidate) => candidate.in === 'query' && candidate.name === name);
      return parameter ? violations(coercing, parameter.schema, value, name) : [`no query parameter "${name}"`];
    });
    const schema = operation.requestBody?.content['application/json']?.schema;
    if (body === undefined) return operation.requestBody?.required ? [...problems, 'a body is required'] : problems;
    return [...problems, ...(schema ? violations(exact, schema, body, 'body') : ['it takes no body'])];
  };
}

/** Lists how a request departs from GitHub's OpenAPI description, when GITHUB_OPENAPI names that JSON file. */
export function openApiCheck() {
  const file = process.env.GITHUB_OPENAPI;
  return file ? (checker ??= load(file)) : () => [];
}
