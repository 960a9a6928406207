import type * as z from 'zod';
import {
  colonySchema,
  INPUTS,
  listedMemberSchema,
  listedPostSchema,
  membershipSchema,
  pageSchema,
  postSchema,
} from '../../../colony/community/shapes.ts';

/** A REST route and the tool that it calls. The router and the OpenAPI description are both generated from these. */
export interface RestRoute {
  method: 'get' | 'post';
  /** Under `BASE`. */
  path: string;
  summary: string;
  tool: string;
  /** The tool's arguments. A POST has them as its body, and a GET in its path and query. */
  input: z.ZodObject;
  /** The parameter in the path, and the argument that it stands for. */
  parameter?: { name: string; argument: string };
  status: 200 | 201;
  output: z.ZodType;
}

export const BASE = '/api/v1';

export const REST_ROUTES: RestRoute[] = [
  {
    method: 'post',
    path: '/colonies',
    summary: 'Found a colony, as its first moderator.',
    tool: 'colony_create_colony',
    input: INPUTS.createColony,
    status: 201,
    output: colonySchema,
  },
  {
    method: 'get',
    path: '/colonies',
    summary: 'List the colonies that the caller can see, by name.',
    tool: 'colony_list_colonies',
    input: INPUTS.listColonies,
    status: 200,
    output: pageSchema(colonySchema),
  },
  {
    method: 'get',
    path: '/colonies/:name',
    summary: 'Get a colony.',
    tool: 'colony_get_colony',
    input: INPUTS.colony,
    parameter: { name: 'name', argument: 'colony' },
    status: 200,
    output: colonySchema,
  },
  {
    method: 'get',
    path: '/colonies/:name/members',
    summary: "List a colony's members by name. Only its moderator sees those who wait to join.",
    tool: 'colony_list_members',
    input: INPUTS.listMembers,
    parameter: { name: 'name', argument: 'colony' },
    status: 200,
    output: pageSchema(listedMemberSchema),
  },
  {
    method: 'post',
    path: '/member-approvals',
    summary: 'As a moderator, admit someone who waits to join, or make a member wait again.',
    tool: 'colony_set_member_approval',
    input: INPUTS.setApproval,
    status: 200,
    output: membershipSchema,
  },
  {
    method: 'get',
    path: '/colonies/:name/posts',
    summary: "List a colony's posts, newest first.",
    tool: 'colony_list_posts',
    input: INPUTS.listPosts,
    parameter: { name: 'name', argument: 'colony' },
    status: 200,
    output: pageSchema(listedPostSchema),
  },
  {
    method: 'get',
    path: '/posts',
    summary: 'List the posts of every colony that the caller can see, newest first.',
    tool: 'colony_list_posts',
    input: INPUTS.listPosts.omit({ colony: true }),
    status: 200,
    output: pageSchema(listedPostSchema),
  },
  {
    method: 'get',
    path: '/posts/:id',
    summary: 'Read a post.',
    tool: 'colony_get_post',
    input: INPUTS.post,
    parameter: { name: 'id', argument: 'post_id' },
    status: 200,
    output: postSchema,
  },
];
