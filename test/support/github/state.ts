import { createHash } from 'node:crypto';

export const LOGIN = 'colony-bot';

/** GitHub's times have whole seconds. */
export const timestamp = (time = Date.now()) => new Date(time).toISOString().replace(/\.\d+Z$/, 'Z');
export const sha = (content) => createHash('sha1').update(content).digest('hex');

/** What the fake remembers. The records are live: a test may read them, or change them as another user would. */
export class State {
  repos = new Map();
  // Past 32 bits, as GitHub's ids are.
  #lastId = 5_000_000_000;

  nextId() {
    return (this.#lastId += 7);
  }

  repo(fullName) {
    return this.repos.get(fullName.toLowerCase());
  }

  /** The issue with this id, in any repository. */
  issueById(id) {
    return [...this.repos.values()].flatMap((repo) => repo.issues).find((issue) => issue.id === id);
  }

  addRepo(fullName, options = {}) {
    const [owner, name] = fullName.split('/');
    const { defaultBranch = 'main', empty = false } = options;
    const repo = {
      id: this.nextId(),
      fullName,
      owner,
      name,
      defaultBranch,
      push: true,
      archived: false,
      hasIssues: true,
      installed: true,
      files: {},
      issues: [],
      pulls: [],
      comments: [],
      refs: new Map(empty ? [] : [[`refs/heads/${defaultBranch}`, sha(fullName)]]),
      ...options,
    };
    this.repos.set(fullName.toLowerCase(), repo);
    return repo;
  }

  addIssue(fullName, fields = {}) {
    const repo = this.repo(fullName);
    const issue = this.#numbered(repo, fields);
    repo.issues.push(issue);
    return issue;
  }

  addPull(fullName, fields = {}) {
    const repo = this.repo(fullName);
    const pull = this.#numbered(repo, { base: repo.defaultBranch, draft: false, merged: false, ...fields });
    pull.pullId = this.nextId();
    pull.head ??= `change-${pull.number}`;
    if (pull.merged) pull.state = 'closed';
    const branch = `refs/heads/${pull.head}`;
    if (!repo.refs.has(branch)) repo.refs.set(branch, sha(branch));
    pull.sha = repo.refs.get(branch);
    repo.pulls.push(pull);
    return pull;
  }

  addComment(issue, body, user = LOGIN) {
    const now = (issue.updated_at = timestamp());
    const comment = { id: this.nextId(), issue: issue.number, body, user, created_at: now, updated_at: now };
    this.repo(issue.repo).comments.push(comment);
    return comment;
  }

  /** Issues and pull requests share one series of numbers. */
  #numbered(repo, fields) {
    const now = timestamp();
    return {
      id: this.nextId(),
      number: Math.max(0, ...[...repo.issues, ...repo.pulls].map(({ number }) => number)) + 1,
      repo: repo.fullName,
      title: 'Untitled',
      body: null,
      user: LOGIN,
      state: 'open',
      state_reason: null,
      labels: [],
      subIssues: [],
      blockedBy: [],
      created_at: now,
      updated_at: now,
      closed_at: null,
      ...fields,
    };
  }
}
