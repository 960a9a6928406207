import * as z from 'zod';

/** The parts of the MCP registry's `server.json` and API responses that the gateway uses. Other fields are dropped. */

export const SERVER_ID = /^[A-Za-z0-9.-]+\/[A-Za-z0-9._-]+$/;

const OFFICIAL_META = 'io.modelcontextprotocol.registry/official';

/** Registries write an absent field as null, or leave it out. */
function optional<T extends z.ZodType>(schema: T): z.ZodType<z.output<T> | undefined> {
  return schema.nullish().transform((value) => value ?? undefined);
}

function list<T extends z.ZodType>(item: T): z.ZodType<z.output<T>[]> {
  return optional(z.array(item).max(200)).transform((items) => items ?? []);
}

const text = optional(z.string().transform((value) => value.slice(0, 1000)));
const value = optional(z.string().max(4096));
const flag = optional(z.boolean());

const input = z.object({
  description: text,
  placeholder: text,
  format: text,
  isRequired: flag,
  isSecret: flag,
  value,
  default: value,
  choices: list(z.string().max(1000)),
});

const variables = optional(z.record(z.string().max(200), input));
const keyValue = input.extend({ name: z.string().max(200), variables });
const argument = input.extend({ type: z.string(), name: value, valueHint: text, isRepeated: flag, variables });

const packageSchema = z.object({
  registryType: z.string().max(50),
  registryBaseUrl: value,
  identifier: z.string().max(1000),
  version: value,
  transport: optional(z.object({ type: z.string().max(50) })),
  runtimeArguments: list(argument),
  packageArguments: list(argument),
  environmentVariables: list(keyValue),
});

const remoteSchema = z.object({
  type: z.string().max(50),
  url: z.string().max(4096),
  headers: list(keyValue),
  variables,
});

export const listingSchema = z
  .object({
    server: z.object({
      name: z.string().max(200).regex(SERVER_ID),
      version: z.string().max(255),
      title: text,
      description: text,
      websiteUrl: text,
      repository: optional(z.object({ url: text })),
      packages: list(packageSchema),
      remotes: list(remoteSchema),
    }),
    _meta: optional(
      z.object({ [OFFICIAL_META]: optional(z.object({ status: text, statusMessage: text, publishedAt: text })) }),
    ),
  })
  .transform(({ server, _meta }) => {
    const { status = 'active', statusMessage, publishedAt } = _meta?.[OFFICIAL_META] ?? {};
    return { ...server, status, statusMessage, publishedAt };
  });

/** Its servers are validated one by one, so that a bad one hides no other. */
export const pageSchema = z.object({
  servers: z.array(z.unknown()).nullable(),
  metadata: optional(z.object({ nextCursor: optional(z.string()) })),
});

/** One version of a server in a registry. */
export type Listing = z.output<typeof listingSchema>;
export type ListedPackage = z.output<typeof packageSchema>;
export type ListedRemote = z.output<typeof remoteSchema>;
export type ListedInput = z.output<typeof input> & { variables?: z.output<typeof variables> };
export type ListedArgument = z.output<typeof argument>;
