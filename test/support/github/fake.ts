import { createServer } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { listen } from '../scripted-remote.ts';
import { Refusal, refuse } from './answers.ts';
import { commentRoutes, showComment } from './comments.ts';
import { credentials } from './credentials.ts';
import { graphql } from './graphql.ts';
import { issueRoutes } from './issues.ts';
import { openApiCheck } from './openapi.ts';
import { merge, pullRoutes } from './pulls.ts';
import { repositoryRoutes } from './repositories.ts';
import { sha, State, timestamp } from './state.ts';

/** In a route's key, `{name}` is one segment and `{+name}` is the rest of the path. */
function compile(routes, takesToken) {
  return Object.entries(routes).map(([key, answer]) => {
    const pattern = key.replace(/\{\+(\w+)\}/g, '(?<$1>.*)').replace(/\{(\w+)\}/g, '(?<$1>[^/]+)');
    return { pattern: new RegExp(`^${pattern}$`), answer, takesToken };
  });
}

function parse(source) {
  try {
    return source ? JSON.parse(source) : undefined;
  } catch {
    return source;
  }
}

function send(response, { status, headers, body }) {
  response.writeHead(status, { 'content-type': 'application/json; charset=utf-8', ...headers });
  response.end(Buffer.isBuffer(body) ? body : JSON.stringify(body));
}

/** Gives a successful read its ETag, and empties it for a caller who has that already. */
function conditional({ method, headers }, answer) {
  if (method !== 'GET' || answer.status !== 200) return answer;
  const etag = `W/"${sha(JSON.stringify(answer.body))}"`;
  if (headers['if-none-match'] === etag) return { status: 304, headers: { etag } };
  return { ...answer, headers: { ...answer.headers, etag } };
}

const matches = (request, method, path) =>
  request.method === method && (typeof path === 'string' ? request.path === path : path.test(request.path));

/**
 * GitHub's REST API, as far as Colony uses it, on loopback until the sandbox closes. A request that it has no route
 * for, or that departs from the OpenAPI description, is kept in `problems` and fails the test when that ends.
 */
export async function fakeGitHub(box) {
  const state = new State(join(box.root, 'github'));
  const { token, tokens, app, authorize, routes: appRoutes } = credentials(state);
  const routes = [
    ...compile(
      { ...appRoutes, 'POST /graphql': (call) => graphql(call, (repo) => authorize(call.headers, repo)) },
      false,
    ),
    ...compile({ ...repositoryRoutes, ...commentRoutes, ...issueRoutes, ...pullRoutes }, true),
  ];
  const check = await openApiCheck();
  const [requests, faults, problems] = [[], [], []];

  function act({ method, headers, body = {} }, url) {
    const line = `${method} ${url.pathname}`;
    const route = routes.find(({ pattern }) => pattern.test(line));
    try {
      if (!route) throw new Error('the fake has no such route');
      const groups = Object.entries(route.pattern.exec(line).groups ?? {});
      const params = Object.fromEntries(groups.map(([name, value]) => [name, decodeURIComponent(value)]));
      const repo = state.repo(`${params.owner}/${params.repo}`);
      if (!headers['user-agent']) refuse(403, 'Please make sure your request has a User-Agent header');
      if (route.takesToken) authorize(headers, repo);
      if (typeof body !== 'object' || body === null) refuse(400, 'Problems parsing JSON');
      if (method !== 'GET' && repo?.archived) refuse(403, 'Repository was archived so is read-only.');
      return route.answer({ state, repo, params, url, headers, body });
    } catch (error) {
      if (error instanceof Refusal) return error.answer;
      problems.push(`${line}: ${route ? error.stack : error.message}`);
      return new Refusal(route ? 500 : 404, error.message).answer;
    }
  }

  async function handle(incoming, response) {
    const source = await text(incoming).catch(() => undefined);
    if (source === undefined) return;
    const { method, headers } = incoming;
    const target = new URL(incoming.url, url);
    const query = Object.fromEntries(target.searchParams);
    const request = { method, path: decodeURIComponent(target.pathname), query, headers, body: parse(source) };
    requests.push(request);
    for (const problem of check({ ...request, path: target.pathname }))
      problems.push(`${method} ${request.path}: ${problem}`);

    const index = faults.findIndex((fault) => matches(request, fault.method, fault.path) && fault.skip-- <= 0);
    const fault = index === -1 ? undefined : faults.splice(index, 1)[0];
    const answer = fault?.answer ?? conditional(request, act(request, target));
    request.status = answer.status;
    if (fault?.lose) fault.lose(response);
    else send(response, answer);
    fault?.resolve(request);
  }

  const server = createServer((incoming, response) => {
    handle(incoming, response).catch((error) => {
      problems.push(`${incoming.method} ${incoming.url}: ${error.stack}`);
      response.destroy();
    });
  });
  const url = `http://127.0.0.1:${await listen(box, server)}`;
  // A cleanup that throws would skip the sandbox's other cleanups, so problems are reported after all of them.
  const close = box.close.bind(box);
  box.close = async () => {
    await close();
    if (problems.length > 0) throw new Error(`The GitHub fake got bad requests:\n${problems.splice(0).join('\n')}`);
  };

  /** Arms a fault for one request, after `skip` matching ones have passed. Resolves with the request that met it. */
  const arm = (method, path, skip, fault) =>
    new Promise((resolve) => faults.push({ method, path, skip, resolve, ...fault }));

  return {
    url,
    env: { GITHUB_API_URL: url, GITHUB_TOKEN: token },
    app,
    tokens,
    requests,
    problems,
    seen: (method, path) => requests.filter((request) => matches(request, method, path)),

    repo: (name) => state.repo(name),
    addRepo: (name, options) => state.addRepo(name, options),
    addIssue: (name, fields) => state.addIssue(name, fields),
    addPull: (name, fields) => state.addPull(name, fields),
    addComment: (issue, body, user) => state.addComment(issue, body, user),
    editComment: (comment, body) => Object.assign(comment, { body, updated_at: timestamp() }),
    /** A comment as the API and webhooks give it. */
    showComment: (name, comment) => showComment({ repo: state.repo(name), url: new URL(url) }, comment),
    addReview: (pull, fields) => state.addReview(pull, fields),
    setPermission: (name, login, role) => void (state.repo(name).permissions[login] = role),
    addLabel: (issue, label, user) => state.setLabels(issue, [...new Set([...issue.labels, label])], user),
    edit: (issue, text, user) => state.edit(issue, text, user),
    close: (issue, options) => state.close(issue, options),
    reopen: (issue, user) => state.reopen(issue, user),
    merge: (pull, options) => merge(state, pull, options),

    rateLimit(method, path, { retryAfter = 1, status = 403, skip = 0 } = {}) {
      const { answer } = new Refusal(status, 'You have exceeded a secondary rate limit.');
      return arm(method, path, skip, { answer: { ...answer, headers: { 'retry-after': String(retryAfter) } } });
    },
    fail: (method, path, { status = 502, message = 'Server Error', skip = 0 } = {}) =>
      arm(method, path, skip, { answer: new Refusal(status, message).answer }),
    answer: (method, path, answer) => arm(method, path, 0, { answer }),
    actThenDrop: (method, path, { skip = 0 } = {}) =>
      arm(method, path, skip, { lose: (response) => response.destroy() }),
    actThenHang: (method, path, { skip = 0 } = {}) => arm(method, path, skip, { lose: () => {} }),
  };
}
