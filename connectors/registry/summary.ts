import * as z from 'zod';
import type { Found } from './registries.ts';
import { setupsOf } from './setups.ts';

export const summarySchema = z.object({
  id: z.string(),
  version: z.string(),
  title: z.string().nullable(),
  description: z.string(),
  publisher: z.string().describe("The GitHub account or the domain that the id's first part stands for."),
  status: z.string().describe('active, deprecated or deleted.'),
  statusMessage: z.string().nullable(),
  publishedAt: z.string().nullable(),
  repository: z.string().nullable(),
  website: z.string().nullable(),
  registry: z.string(),
  via: z.array(z.string()).describe('The ways in which the gateway can run it.'),
});

/** What a person is told about a listed server. Its publisher wrote the title, description, repository and website. */
export type Summary = z.output<typeof summarySchema>;

/** An id begins with a reversed domain name, whose ownership the official registry checks. */
export function publisherOf(id: string): string {
  const namespace = id.slice(0, id.indexOf('/'));
  const [, account] = /^io\.github\.([^.]+)$/i.exec(namespace) ?? [];
  return account ? `github.com/${account}` : namespace.split('.').toReversed().join('.');
}

/** With a line break, a description could pose as another line of the gateway's own output. */
export function oneLine(text: string): string {
  return text.replace(/\s+/g, ' ').trim();
}

export function summaryOf(found: Found): Summary {
  const line = (text: string | undefined): string | null => (text ? oneLine(text) : null);
  return {
    id: found.name,
    version: oneLine(found.version),
    title: line(found.title),
    description: oneLine(found.description ?? ''),
    publisher: publisherOf(found.name),
    status: oneLine(found.status),
    statusMessage: line(found.statusMessage),
    publishedAt: line(found.publishedAt),
    repository: line(found.repository?.url),
    website: line(found.websiteUrl),
    registry: found.registry,
    via: setupsOf(found).flatMap(({ via, entry }) => (entry ? [via] : [])),
  };
}
