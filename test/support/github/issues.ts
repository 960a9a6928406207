import { created, found, invalid, limitLength, ok, paged, refuse, required } from './answers.ts';
import { LOGIN, showUser, timestamp } from './state.ts';

const ISSUES = '/repos/{owner}/{repo}/issues';
const ISSUE = `${ISSUES}/{number}`;

export const webUrl = (issue) => `https://github.com/${issue.repo}/${issue.pullId ? 'pull' : 'issues'}/${issue.number}`;
const showLabels = (issue) => issue.labels.map((name) => ({ name, color: 'ededed', default: false }));
const sameName = (one, other) => one.toLowerCase() === other.toLowerCase();
export const commentsOf = (repo, issue) => repo.comments.filter((comment) => comment.issue === issue.number);

export function showIssue({ state, url }, issue) {
  const { id, number, title, body, state_reason, created_at, updated_at, closed_at } = issue;
  const repository_url = `${url.origin}/repos/${issue.repo}`;
  return {
    id,
    number,
    title,
    body,
    state: issue.state,
    state_reason,
    user: showUser(issue.user),
    labels: showLabels(issue),
    assignees: issue.assignees.map(showUser),
    comments: commentsOf(state.repo(issue.repo), issue).length,
    url: `${repository_url}/issues/${number}`,
    repository_url,
    html_url: webUrl(issue),
    created_at,
    updated_at,
    closed_at,
    ...(issue.pullId && {
      pull_request: {
        url: `${repository_url}/pulls/${number}`,
        html_url: webUrl(issue),
        merged_at: issue.merged ? (closed_at ?? updated_at) : null,
      },
    }),
  };
}

function showEvent(call, { issue, actor, label, ...event }) {
  const subject = issueOf({ ...call, params: { number: String(issue) } });
  return {
    ...event,
    actor: showUser(actor),
    ...(label && { label: { name: label, color: 'ededed' } }),
    ...(!call.params.number && { issue: showIssue(call, subject) }),
  };
}

export const numbered = (items, { params }) => found(items.find(({ number }) => String(number) === params.number));
export const issueOf = (call) => numbered([...call.repo.issues, ...call.repo.pulls], call);

export function updatedSince({ url }, items) {
  const since = url.searchParams.get('since');
  if (since === null) return items;
  if (Number.isNaN(Date.parse(since))) invalid('Issue', 'since', 'invalid');
  return items.filter((item) => Date.parse(item.updated_at) >= Date.parse(since));
}

export function choice(value, field, choices) {
  if (value !== undefined && value !== null && !choices.includes(value)) invalid('Issue', field, 'invalid');
  return value ?? choices[0];
}

/** Label names, once each whatever their case. */
function labelNames(labels) {
  if (!Array.isArray(labels)) invalid('Label', 'name', 'invalid');
  const names = labels.map((label) => label.name ?? label);
  for (const name of names) {
    if (typeof name !== 'string' || !name.trim()) invalid('Label', 'name', 'invalid');
    limitLength('Label', 'name', name, 50);
  }
  return names.filter((name, index) => names.findIndex((other) => sameName(name, other)) === index);
}

/** The text and labels that a request sets. Without push access its labels are dropped, and nothing says so. */
export function edits({ repo, body: { title, body, labels } }) {
  if (title !== undefined && !String(title ?? '').trim()) invalid('Issue', 'title', 'missing_field');
  limitLength('Issue', 'title', title, 256);
  limitLength('Issue', 'body', body, 65_536);
  return {
    ...(title !== undefined && { title: String(title) }),
    ...(body !== undefined && { body: body || null }),
    ...(labels && repo.push && { labels: labelNames(labels) }),
  };
}

export function update(call, issue) {
  const { state = issue.state, state_reason } = call.body;
  if (!call.repo.push && issue.user !== LOGIN) refuse(403, 'Must have admin rights to Repository.');
  choice(state, 'state', ['open', 'closed']);
  const reason = choice(state_reason, 'state_reason', ['completed', 'not_planned', 'duplicate', 'reopened']);
  if (issue.merged && state === 'open') invalid('PullRequest', 'state', 'custom', 'state cannot be changed.');
  const { labels, ...text } = edits(call);
  Object.assign(issue, text, { updated_at: timestamp() });
  if (labels) call.state.setLabels(issue, labels);
  if (state === issue.state) return issue;
  return state === 'closed' ? call.state.close(issue, { reason }) : call.state.reopen(issue);
}

function pushedIssue(call) {
  const issue = issueOf(call);
  if (!call.repo.push) refuse(403, 'Must have admin rights to Repository.');
  return issue;
}

const relabel = ({ state }, issue, labels) => ok(showLabels(state.setLabels(issue, labels)));

const linked = (call, relation) =>
  paged(
    call.url,
    issueOf(call)[relation].map((id) => showIssue(call, call.state.issueById(id))),
  );

export const issueRoutes = {
  [`POST ${ISSUES}`](call) {
    if (!call.repo.hasIssues) refuse(410, 'Issues has been disabled in this repository.');
    if (call.body.title === undefined) required(call.body, 'title', 'string');
    return created(showIssue(call, call.state.addIssue(call.repo.fullName, edits(call))));
  },

  [`GET ${ISSUES}`](call) {
    const { repo, url } = call;
    const option = (name, choices) => choice(url.searchParams.get(name), name, choices);
    const state = option('state', ['open', 'closed', 'all']);
    const sort = option('sort', ['created', 'updated', 'comments']);
    const sign = option('direction', ['desc', 'asc']) === 'asc' ? 1 : -1;
    const labels = url.searchParams.get('labels')?.split(',') ?? [];
    const key = (issue) => (sort === 'comments' ? issue.comments : Date.parse(issue[`${sort}_at`]));
    const issues = updatedSince(call, [...repo.issues, ...repo.pulls])
      .filter((issue) => state === 'all' || issue.state === state)
      .filter((issue) => labels.every((wanted) => issue.labels.some((name) => sameName(name, wanted))))
      .map((issue) => showIssue(call, issue))
      .toSorted((one, other) => sign * (key(one) - key(other) || one.number - other.number));
    return paged(url, issues);
  },

  [`GET ${ISSUES}/events`]: (call) =>
    paged(
      call.url,
      call.repo.events.toReversed().map((event) => showEvent(call, event)),
    ),

  [`GET ${ISSUE}`]: (call) => ok(showIssue(call, issueOf(call))),
  [`PATCH ${ISSUE}`]: (call) => ok(showIssue(call, update(call, issueOf(call)))),

  [`POST ${ISSUE}/labels`](call) {
    const issue = pushedIssue(call);
    const names = labelNames(call.body.labels ?? call.body);
    if (names.length === 0) invalid('Label', 'name', 'missing_field');
    return relabel(call, issue, labelNames([...issue.labels, ...names]));
  },

  [`DELETE ${ISSUE}/labels/{name}`](call) {
    const issue = pushedIssue(call);
    const kept = issue.labels.filter((name) => !sameName(name, call.params.name));
    if (kept.length === issue.labels.length) refuse(404, 'Label does not exist');
    return relabel(call, issue, kept);
  },

  [`GET ${ISSUE}/events`](call) {
    const { number } = issueOf(call);
    const events = call.repo.events.filter(({ issue }) => issue === number).map((event) => showEvent(call, event));
    return paged(call.url, events);
  },

  [`GET ${ISSUE}/sub_issues`]: (call) => linked(call, 'subIssues'),
  [`POST ${ISSUE}/sub_issues`](call) {
    const { state, repo, body } = call;
    const parent = pushedIssue(call);
    const child = found(state.issueById(required(body, 'sub_issue_id', 'number')));
    const reject = (cause) => refuse(422, `An error occurred while adding the sub-issue to the parent issue. ${cause}`);
    const former = [...state.repos.values()]
      .flatMap(({ issues }) => issues)
      .find(({ subIssues }) => subIssues.includes(child.id));
    // One answer covers both a repeat and a child of another parent, so a client must list to tell them apart.
    if (former === parent || (former && !body.replace_parent))
      reject('Issue may not contain duplicate sub-issues and Sub issue may only have one parent');
    if (child === parent) reject('Sub issue cannot be the same as the parent issue');
    if (state.repo(child.repo).owner !== repo.owner) reject('Sub issue must have the same owner as the parent');
    if (parent.subIssues.length >= 100) reject('Parent cannot have more than 100 sub-issues');
    former?.subIssues.splice(former.subIssues.indexOf(child.id), 1);
    parent.subIssues.push(child.id);
    return created(showIssue(call, parent));
  },

  [`GET ${ISSUE}/dependencies/blocked_by`]: (call) => linked(call, 'blockedBy'),
  [`POST ${ISSUE}/dependencies/blocked_by`](call) {
    const issue = pushedIssue(call);
    const blocker = found(call.state.issueById(required(call.body, 'issue_id', 'number')));
    const reject = (cause) =>
      refuse(422, `An error occurred while adding the blocking issue to the issue. Validation failed: ${cause}`);
    if (issue.blockedBy.includes(blocker.id)) reject('Target issue has already been taken');
    if (blocker === issue || blocker.blockedBy.includes(issue.id)) reject('this dependency would create a cycle');
    if (issue.blockedBy.length >= 50) reject('Issue cannot be blocked by more than 50 issues');
    issue.blockedBy.push(blocker.id);
    return created(showIssue(call, issue));
  },
};
