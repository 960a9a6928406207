import { created, found, invalid, limitLength, ok, paged, required } from './answers.ts';
import { choice, commentsOf, issueOf, updatedSince, webUrl } from './issues.ts';
import { LOGIN, showUser, timestamp } from './state.ts';

const ISSUES = '/repos/{owner}/{repo}/issues';
const COMMENT = `${ISSUES}/comments/{id}`;
const REACTIONS = ['+1', '-1', 'laugh', 'confused', 'heart', 'hooray', 'rocket', 'eyes'];

export function showComment({ repo, url }, { id, issue: number, body, user, created_at, updated_at }) {
  const issue = issueOf({ repo, params: { number: String(number) } });
  const issues = `${url.origin}/repos/${repo.fullName}/issues`;
  return {
    id,
    body,
    user: showUser(user),
    url: `${issues}/comments/${id}`,
    issue_url: `${issues}/${number}`,
    html_url: `${webUrl(issue)}#issuecomment-${id}`,
    created_at,
    updated_at,
  };
}

const showReaction = (reaction) => ({ ...reaction, user: showUser(reaction.user) });
const commentOf = ({ repo, params }) => found(repo.comments.find(({ id }) => String(id) === params.id));
const listed = (call, comments) =>
  paged(
    call.url,
    updatedSince(call, comments).map((comment) => showComment(call, comment)),
  );

function textOf(call) {
  const body = required(call.body, 'body', 'string');
  if (!body.trim()) invalid('IssueComment', 'body', 'unprocessable', 'Body cannot be blank');
  limitLength('IssueComment', 'body', body, 65_536);
  return body;
}

export const commentRoutes = {
  // Without `sort` they come by id, and `direction` is ignored.
  [`GET ${ISSUES}/comments`](call) {
    const { searchParams } = call.url;
    if (!searchParams.has('sort')) return listed(call, call.repo.comments);
    const field = `${choice(searchParams.get('sort'), 'sort', ['created', 'updated'])}_at`;
    const sign = choice(searchParams.get('direction'), 'direction', ['desc', 'asc']) === 'asc' ? 1 : -1;
    const order = (one, other) => sign * (Date.parse(one[field]) - Date.parse(other[field]) || one.id - other.id);
    return listed(call, call.repo.comments.toSorted(order));
  },

  [`GET ${COMMENT}`]: (call) => ok(showComment(call, commentOf(call))),
  [`PATCH ${COMMENT}`]: (call) =>
    ok(showComment(call, Object.assign(commentOf(call), { body: textOf(call), updated_at: timestamp() }))),

  [`GET ${COMMENT}/reactions`]: (call) => paged(call.url, commentOf(call).reactions.map(showReaction)),
  [`POST ${COMMENT}/reactions`](call) {
    const { reactions } = commentOf(call);
    const content = choice(required(call.body, 'content', 'string'), 'content', REACTIONS);
    const earlier = reactions.find((reaction) => reaction.user === LOGIN && reaction.content === content);
    if (earlier) return ok(showReaction(earlier));
    reactions.push({ id: call.state.nextId(), content, user: LOGIN, created_at: timestamp() });
    return created(showReaction(reactions.at(-1)));
  },

  [`GET ${ISSUES}/{number}/comments`]: (call) => listed(call, commentsOf(call.repo, issueOf(call))),
  [`POST ${ISSUES}/{number}/comments`]: (call) =>
    created(showComment(call, call.state.addComment(issueOf(call), textOf(call)))),
};
