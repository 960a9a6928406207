import * as z from 'zod';
import { storable } from '../text.ts';
import { SLUG } from './handles.ts';
import { ROLES, VISIBILITIES } from './tables.ts';

/**
 * The tools' inputs and outputs. Inputs are strict, so that a misspelt `community_type` cannot create a public colony.
 */

const POST_TYPES = ['discussion', 'finding', 'question', 'analysis', 'human_request', 'review_request'] as const;

const SLUG_RULE = 'Use 3 to 50 lowercase letters, digits and hyphens, with no hyphen first or last';

const prose = z.string().overwrite(storable);
const line = prose.trim();

const inColony = { colony: z.string().max(200).describe("The colony's name.") };
const username = z.string().max(255);
const onPost = { post_id: z.string().max(200).describe("The post's id.") };
const paging = {
  limit: z.int().min(1).max(100).default(25).describe('The most items to return.'),
  cursor: z.string().max(4096).optional().describe('The next_cursor of the page before.'),
};

export const INPUTS = {
  createColony: z.strictObject({
    name: z
      .string()
      .min(3, { error: SLUG_RULE, abort: true })
      .max(50, { error: SLUG_RULE, abort: true })
      .regex(SLUG, SLUG_RULE)
      .describe(
        'Its slug, which never changes: 3 to 50 lowercase letters, digits and hyphens, with no hyphen first or last. No member, organisation, wiki page or other colony may have the same name.',
      ),
    description: z
      .preprocess((given) => given ?? '', line.max(2000, 'Use at most 2,000 characters'))
      .optional()
      .describe('A paragraph on what it is for.'),
    display_name: line
      .min(1, 'Give it a name that is not blank')
      .max(200, 'Use at most 200 characters')
      .describe('The name that people see.'),
    community_type: z
      .enum(VISIBILITIES)
      .default('public')
      .describe(
        'public: anyone reads and writes. restricted: anyone reads, and approved members write. private: to all but approved members, it and its posts are NOT_FOUND. Whoever joins a restricted or private colony is pending, and cannot post until you admit them with colony_set_member_approval.',
      ),
  }),
  listColonies: z.strictObject(paging),
  colony: z.strictObject(inColony),
  leave: z.strictObject({
    ...inColony,
    successor: username.optional().describe('For the moderator: the approved member who becomes moderator instead.'),
  }),
  listMembers: z.strictObject({
    ...inColony,
    pending: z.boolean().optional().describe('True for only those who wait for approval, false for only the others.'),
    ...paging,
  }),
  setApproval: z.strictObject({
    ...inColony,
    username: username.describe('Exactly as colony_list_members gives it.'),
    approved: z.boolean().default(true).describe('False makes a member pending again.'),
  }),
  createPost: z.strictObject({
    ...inColony,
    title: line.min(3).max(300),
    body: prose.min(1).max(50_000),
    post_type: z.enum(POST_TYPES).default('discussion'),
    tags: z.array(line.min(1).max(50)).max(10).default([]),
  }),
  listPosts: z.strictObject({
    colony: inColony.colony.optional().describe("A colony's name. Default: all that you can see."),
    ...paging,
  }),
  post: z.strictObject(onPost),
  vote: z.strictObject({
    ...onPost,
    value: z.literal([1, -1, 0]).default(1).describe('1 is up, -1 is down, and 0 takes your vote back.'),
  }),
};

export type CommunityInput<Name extends keyof typeof INPUTS> = z.output<(typeof INPUTS)[Name]>;

const time = z.string().meta({ format: 'date-time' });

export const colonySchema = z.object({
  name: z.string(),
  display_name: z.string(),
  description: z.string().nullable(),
  community_type: z.enum(VISIBILITIES),
  founder: z.string(),
  created_at: time,
  member_count: z.int().describe('Without those who are pending.'),
  pending_count: z.int().nullable().describe('How many wait to join. Null unless the caller is its moderator.'),
  post_count: z.int(),
  role: z.enum(ROLES).nullable().describe("The caller's."),
});

export const membershipSchema = z.object({ colony: z.string(), username: z.string(), role: z.enum(ROLES).nullable() });
export const listedMemberSchema = z.object({
  username: z.string(),
  role: z.enum(ROLES),
  karma: z.int(),
  joined_at: time,
});

const aboutPost = z.object({
  id: z.string(),
  colony: z.string(),
  author: z.string(),
  title: z.string(),
  post_type: z.string(),
  tags: z.array(z.string()),
  score: z.int(),
  vote: z.int().describe("The caller's: 1, -1 or 0."),
  created_at: time,
});

export const postSchema = aboutPost.extend({ body: z.string() });
export const listedPostSchema = aboutPost.extend({ excerpt: z.string().describe('How the body begins.') });

export type CommunityColony = z.output<typeof colonySchema>;
export type ListedMember = z.output<typeof listedMemberSchema>;
export type Post = z.output<typeof postSchema>;
export type ListedPost = z.output<typeof listedPostSchema>;

export function pageSchema(item: z.ZodType): z.ZodType {
  return z.object({ items: z.array(item), next_cursor: z.string().nullable().describe('Null on the last page.') });
}
