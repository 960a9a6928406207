import { created, found, ok, refuse, required } from './answers.ts';
import { LOGIN, sha, showUser } from './state.ts';

const REPO = '/repos/{owner}/{repo}';

const showRef = (ref, commit) => ({ ref, object: { type: 'commit', sha: commit } });
const entry = (type, path) => ({ type, path, name: path.split('/').at(-1) });

function requireCommits(repo) {
  if (repo.refs.size === 0) refuse(409, 'Git Repository is empty.');
}

/** GitHub hides a write to git from those who may not push. */
function requirePush(repo) {
  if (!repo.push) refuse(404, 'Not Found');
  requireCommits(repo);
}

function folder(files, path) {
  const prefix = path && `${path}/`;
  const inside = Object.keys(files).filter((file) => file.startsWith(prefix));
  if (inside.length === 0) refuse(404, 'Not Found');
  const children = new Set(inside.map((file) => prefix + file.slice(prefix.length).split('/')[0]));
  return [...children].map((child) => entry(Object.hasOwn(files, child) ? 'file' : 'dir', child));
}

export const repositoryRoutes = {
  [`GET ${REPO}`]: ({ repo, url }) =>
    ok({
      id: repo.id,
      name: repo.name,
      full_name: repo.fullName,
      owner: { login: repo.owner },
      html_url: `https://github.com/${repo.fullName}`,
      clone_url: repo.git?.path ?? `${url.origin}/${repo.fullName}.git`,
      default_branch: repo.defaultBranch,
      archived: repo.archived,
      allow_merge_commit: !repo.squashOnly,
      allow_squash_merge: true,
      has_issues: repo.hasIssues,
      permissions: { admin: false, maintain: false, push: repo.push, triage: repo.push, pull: true },
    }),

  [`GET ${REPO}/collaborators/{login}/permission`]({ repo, params: { login } }) {
    if (!repo.push) refuse(403, 'Must have push access to view collaborator permission.');
    const role = repo.permissions[login] ?? (login === LOGIN ? 'write' : 'none');
    const permission = { maintain: 'write', triage: 'read' }[role] ?? role;
    return ok({ permission, role_name: role, user: showUser(login) });
  },

  // Without `git`, every ref has the same files.
  [`GET ${REPO}/contents/{+path}`]({ repo, params: { path }, url, headers }) {
    if (repo.refs.size === 0) refuse(404, 'This repository is empty.');
    const ref = url.searchParams.get('ref');
    const names = [...repo.refs].flatMap(([name, commit]) => [name, name.replace(/^refs\/\w+\//, ''), commit]);
    if (ref && !names.includes(ref) && !repo.git?.hasCommit(ref)) refuse(404, `No commit found for the ref ${ref}`);
    const files = repo.git?.files(ref || 'HEAD') ?? repo.files;
    if (!Object.hasOwn(files, path)) return ok(folder(files, path));
    const bytes = Buffer.from(files[path]);
    if (/\.raw\b/.test(headers.accept ?? ''))
      return { ...ok(bytes), headers: { 'content-type': 'application/vnd.github.raw; charset=utf-8' } };
    const large = bytes.length > 2 ** 20;
    return ok({
      ...entry('file', path),
      size: bytes.length,
      sha: sha(Buffer.concat([Buffer.from(`blob ${bytes.length}\0`), bytes])),
      encoding: large ? 'none' : 'base64',
      content: large ? '' : bytes.toString('base64').replace(/.{1,60}/g, '$&\n'),
    });
  },

  [`GET ${REPO}/git/ref/{+ref}`]({ repo, params }) {
    requireCommits(repo);
    const ref = `refs/${params.ref}`;
    return ok(showRef(ref, found(repo.refs.get(ref))));
  },

  [`POST ${REPO}/git/refs`]({ repo, body }) {
    requirePush(repo);
    const [ref, commit] = [required(body, 'ref', 'string'), required(body, 'sha', 'string')];
    if (!/^refs\/[^/]+\/./.test(ref) || /[\s~^:?*[\\]|\.\.|\/\/|[./]$/.test(ref))
      refuse(422, `${ref} is not a valid ref name.`);
    if (repo.refs.has(ref)) refuse(422, 'Reference already exists');
    if (![...repo.refs.values()].includes(commit) && !repo.git?.hasCommit(commit)) refuse(422, 'Object does not exist');
    if ([...repo.refs.keys()].some((other) => ref.startsWith(`${other}/`) || other.startsWith(`${ref}/`)))
      refuse(422, 'Reference update failed');
    repo.refs.set(ref, commit);
    return created(showRef(ref, commit));
  },

  [`DELETE ${REPO}/git/refs/{+ref}`]({ repo, params }) {
    requirePush(repo);
    if (params.ref === `heads/${repo.defaultBranch}`) refuse(422, 'Cannot delete the default branch');
    if (!repo.refs.delete(`refs/${params.ref}`)) refuse(422, 'Reference does not exist');
    return { status: 204 };
  },
};
