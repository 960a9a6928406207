import { created, invalid, ok, paged, refuse, required } from './answers.ts';
import { choice, edits, numbered, showIssue, update } from './issues.ts';
import { LOGIN, sha, showUser } from './state.ts';

const PULLS = '/repos/{owner}/{repo}/pulls';
const PULL = `${PULLS}/{number}`;
const VERDICTS = { COMMENT: 'COMMENTED', APPROVE: 'APPROVED', REQUEST_CHANGES: 'CHANGES_REQUESTED' };

const pullOf = (call) => numbered(call.repo.pulls, call);
export const nodeId = (pull) => `PR_${pull.pullId}`;
const tip = (repo, branch) => repo.refs.get(`refs/heads/${branch}`);
const showReview = (review) => ({ ...review, user: showUser(review.user) });

/** An open pull request follows its branch. */
function headOf(repo, pull) {
  if (pull.state === 'open') pull.sha = tip(repo, pull.head) ?? pull.sha;
  return pull.sha;
}

/** A test may set `mergeable` on the record: false for a conflict, null for "not worked out yet". */
function isMergeable(repo, pull) {
  if (pull.mergeable !== undefined) return pull.mergeable;
  return !repo.git || repo.git.mergedTree(`refs/heads/${pull.base}`, headOf(repo, pull)) !== undefined;
}

/** As in a list, which has neither `merged` nor `mergeable`. */
function showBriefly(call, pull) {
  const { repo, url } = call;
  const side = (ref, commit) => ({ ref, sha: commit, label: `${repo.owner}:${ref}`, repo: { full_name: pull.repo } });
  return {
    ...showIssue(call, pull),
    id: pull.pullId,
    node_id: nodeId(pull),
    url: `${url.origin}/repos/${pull.repo}/pulls/${pull.number}`,
    pull_request: undefined,
    draft: pull.draft,
    merged_at: pull.merged ? (pull.closed_at ?? pull.updated_at) : null,
    merge_commit_sha: pull.mergeCommit ?? null,
    head: side(pull.head, headOf(repo, pull)),
    base: side(pull.base, tip(repo, pull.base) ?? sha(pull.base)),
  };
}

function showPull(call, pull) {
  const mergeable = pull.state === 'open' ? isMergeable(call.repo, pull) : null;
  return {
    ...showBriefly(call, pull),
    merged: pull.merged,
    merged_by: pull.merged ? showUser(pull.mergedBy ?? LOGIN) : null,
    mergeable,
    mergeable_state: pull.heldAs ?? { true: 'clean', false: 'dirty', null: 'unknown' }[mergeable],
  };
}

/** A merge into the default branch also closes the issues that the pull request says it closes. */
export function merge(state, pull, { user = LOGIN, method = 'merge', title = pull.title, expected } = {}) {
  const repo = state.repo(pull.repo);
  const head = headOf(repo, pull);
  if (pull.state !== 'open') refuse(405, 'Pull Request is not mergeable');
  if (pull.draft) refuse(405, 'Pull Request is still a draft');
  if (expected !== undefined && expected !== head)
    refuse(409, 'Head branch was modified. Review and try the merge again.');
  if (isMergeable(repo, pull) === false) refuse(405, 'Pull Request is not mergeable');
  // A test may set `heldAs` on the record, for a branch's rules: "blocked" or "behind".
  if (pull.heldAs) refuse(405, 'Required status check "ci" is expected.');
  if (repo.squashOnly && method !== 'squash') refuse(405, 'Merge commits are not allowed on this repository.');
  const base = tip(repo, pull.base);
  if (repo.git) {
    const parents = method === 'merge' ? [base, head] : [base];
    pull.mergeCommit = repo.git.advance(pull.base, repo.git.mergedTree(base, head), parents, title);
  } else repo.refs.set(`refs/heads/${pull.base}`, (pull.mergeCommit = sha(`${base}${head}`)));
  Object.assign(pull, { merged: true, mergedBy: user });
  state.addEvent(pull, 'merged', user);
  state.close(pull, { user, reason: null });
  if (pull.base !== repo.defaultBranch) return pull;
  const prose = (pull.body ?? '').replace(/^(`{3,})[^]*?^\1/gm, '');
  for (const [, number] of prose.matchAll(/\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):? #(\d+)/gi)) {
    const issue = repo.issues.find((candidate) => candidate.number === Number(number));
    if (issue?.state === 'open') state.close(issue, { user });
  }
  return pull;
}

export const pullRoutes = {
  [`GET ${PULLS}`](call) {
    const { repo, url } = call;
    const option = (name, choices) => choice(url.searchParams.get(name), name, choices);
    const state = option('state', ['open', 'closed', 'all']);
    const sort = option('sort', ['created', 'updated']);
    const sign = option('direction', sort === 'created' ? ['desc', 'asc'] : ['asc', 'desc']) === 'asc' ? 1 : -1;
    const [head, base] = ['head', 'base'].map((name) => url.searchParams.get(name));
    const time = (pull) => Date.parse(pull[`${sort}_at`]);
    const pulls = repo.pulls
      .filter((pull) => state === 'all' || pull.state === state)
      // GitHub ignores a head that names no owner.
      .filter((pull) => !head?.includes(':') || head === `${repo.owner}:${pull.head}`)
      .filter((pull) => !base || pull.base === base)
      .toSorted((one, other) => sign * (time(one) - time(other) || one.number - other.number))
      .map((pull) => showBriefly(call, pull));
    return paged(url, pulls);
  },

  [`POST ${PULLS}`](call) {
    const { state, repo, body } = call;
    const head = required(body, 'head', 'string').replace(`${repo.owner}:`, '');
    const base = required(body, 'base', 'string');
    required(body, 'title', 'string');
    const reject = (message) => invalid('PullRequest', undefined, 'custom', message);
    const [from, onto] = [tip(repo, head), tip(repo, base)];
    if (!from || !onto) invalid('PullRequest', from ? 'base' : 'head', 'invalid');
    if (repo.pulls.some((pull) => pull.state === 'open' && pull.head === head && pull.base === base))
      reject(`A pull request already exists for ${repo.owner}:${head}.`);
    if (from === onto || repo.git?.contains(onto, from)) reject(`No commits between ${base} and ${head}`);
    const pull = state.addPull(repo.fullName, { ...edits(call), head, base, draft: body.draft ?? false });
    return created(showPull(call, pull));
  },

  [`GET ${PULL}`]: (call) => ok(showPull(call, pullOf(call))),
  [`PATCH ${PULL}`](call) {
    const pull = pullOf(call);
    const { title, body, state, base } = call.body;
    if (base !== undefined && !tip(call.repo, base)) invalid('PullRequest', 'base', 'invalid');
    update({ ...call, body: { title, body, state } }, pull);
    pull.base = base ?? pull.base;
    return ok(showPull(call, pull));
  },

  [`PUT ${PULL}/merge`](call) {
    const { state, repo, body } = call;
    if (!repo.push) refuse(404, 'Not Found');
    const method = choice(body.merge_method, 'merge_method', ['merge', 'squash', 'rebase']);
    const pull = merge(state, pullOf(call), { method, title: body.commit_title, expected: body.sha });
    return ok({ sha: pull.mergeCommit, merged: true, message: 'Pull Request successfully merged' });
  },

  [`GET ${PULL}/comments`]: (call) => paged(call.url, pullOf(call).lineComments.map(showReview)),
  [`GET ${PULL}/reviews`]: (call) => paged(call.url, pullOf(call).reviews.map(showReview)),
  [`POST ${PULL}/reviews`](call) {
    const pull = pullOf(call);
    const { event, body = '' } = call.body;
    const verdict = event ? VERDICTS[choice(event, 'event', Object.keys(VERDICTS))] : 'PENDING';
    if (pull.user === LOGIN && ['APPROVE', 'REQUEST_CHANGES'].includes(event))
      refuse(422, 'Unprocessable Entity', ['Can not approve or request changes on your own pull request']);
    return ok(showReview(call.state.addReview(pull, { state: verdict, body, user: LOGIN })));
  },
};
