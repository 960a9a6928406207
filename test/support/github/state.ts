import { createHash } from 'node:crypto';
import { join } from 'node:path';
import { BareRepository } from './git.ts';

export const LOGIN = 'colony-bot';

/** As on GitHub, a login that ends in `[bot]` is an App's. */
export const showUser = (login) => ({ login, type: login.endsWith('[bot]') ? 'Bot' : 'User' });

/** GitHub's times have whole seconds. */
export const timestamp = (time = Date.now()) => new Date(time).toISOString().replace(/\.\d+Z$/, 'Z');
export const sha = (content) => createHash('sha1').update(content).digest('hex');

/** What the fake remembers. The records are live: a test may read them, or change them as another user would. */
export class State {
  repos = new Map();
  // Past 32 bits, as GitHub's ids are.
  #lastId = 5_000_000_000;

  /** `folder` is for git repositories. */
  constructor(folder) {
    this.folder = folder;
  }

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

  /** `permissions` gives roles by login. With `git`, `files` are the first commit of a real repository, `repo.git`. */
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
      events: [],
      permissions: {},
      refs: new Map(empty ? [] : [[`refs/heads/${defaultBranch}`, sha(fullName)]]),
      ...options,
    };
    if (options.git) {
      const git = (repo.git = new BareRepository(join(this.folder, `${repo.id}.git`), defaultBranch));
      if (!empty) git.commit(defaultBranch, options.files ?? { 'README.md': `# ${name}\n` }, { message: 'Start' });
      Object.defineProperties(repo, { refs: { get: () => git.refs() }, files: { get: () => git.files() } });
    }
    this.repos.set(fullName.toLowerCase(), repo);
    return repo;
  }

  addIssue(fullName, fields = {}) {
    const repo = this.repo(fullName);
    const issue = this.#numbered(repo, fields);
    repo.issues.push(issue);
    for (const label of issue.labels) this.addEvent(issue, 'labeled', issue.user, { label });
    return issue;
  }

  addPull(fullName, fields = {}) {
    const repo = this.repo(fullName);
    const pull = this.#numbered(repo, {
      base: repo.defaultBranch,
      draft: false,
      merged: false,
      reviews: [],
      lineComments: [],
      ...fields,
    });
    pull.pullId = this.nextId();
    pull.head ??= `change-${pull.number}`;
    if (pull.merged) pull.state = 'closed';
    const branch = `refs/heads/${pull.head}`;
    if (!repo.refs.has(branch)) {
      if (repo.git) repo.git.commit(pull.head, { [`change-${pull.number}.txt`]: pull.title }, { from: pull.base });
      else repo.refs.set(branch, sha(branch));
    }
    pull.sha = repo.refs.get(branch);
    repo.pulls.push(pull);
    return pull;
  }

  addComment(issue, body, user = LOGIN) {
    const now = (issue.updated_at = timestamp());
    const comment = {
      id: this.nextId(),
      issue: issue.number,
      body,
      user,
      reactions: [],
      created_at: now,
      updated_at: now,
    };
    this.repo(issue.repo).comments.push(comment);
    return comment;
  }

  addReview(pull, { state = 'APPROVED', body = '', user }) {
    const commit_id = this.repo(pull.repo).refs.get(`refs/heads/${pull.head}`) ?? pull.sha;
    pull.reviews.push({
      id: this.nextId(),
      state,
      body,
      user,
      commit_id,
      submitted_at: (pull.updated_at = timestamp()),
    });
    return pull.reviews.at(-1);
  }

  addEvent(issue, event, actor, more = {}) {
    this.repo(issue.repo).events.push({
      id: this.nextId(),
      issue: issue.number,
      event,
      actor,
      created_at: timestamp(),
      ...more,
    });
  }

  setLabels(issue, labels, user = LOGIN) {
    for (const label of issue.labels) if (!labels.includes(label)) this.addEvent(issue, 'unlabeled', user, { label });
    for (const label of labels) if (!issue.labels.includes(label)) this.addEvent(issue, 'labeled', user, { label });
    return Object.assign(issue, { labels, updated_at: timestamp() });
  }

  edit(issue, text, user) {
    const mark = { user, at: timestamp() };
    return Object.assign(
      issue,
      text,
      { updated_at: mark.at },
      text.body && { edited: mark },
      text.title && { renamed: mark },
    );
  }

  close(issue, { user = LOGIN, reason = 'completed' } = {}) {
    const now = timestamp();
    this.addEvent(issue, 'closed', user);
    return Object.assign(issue, { state: 'closed', state_reason: reason, closed_at: now, updated_at: now });
  }

  reopen(issue, user = LOGIN) {
    this.addEvent(issue, 'reopened', user);
    return Object.assign(issue, { state: 'open', state_reason: 'reopened', closed_at: null, updated_at: timestamp() });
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
      assignees: [],
      subIssues: [],
      blockedBy: [],
      created_at: now,
      updated_at: now,
      closed_at: null,
      ...fields,
    };
  }
}
