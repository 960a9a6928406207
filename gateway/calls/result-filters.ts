import { Json } from '../../protocol/json.ts';
import { needsInput } from '../../protocol/questions.ts';
import type { Secrets } from '../../system/secrets.ts';
import { withQualifiedContents } from '../catalog/resource-routes.ts';
import type { ResultFilter } from './result-hook.ts';

/** Keeps the credentials that the gateway knows from the model. */
function maskSecrets(secrets: Secrets): ResultFilter {
  return (body, { view }) => {
    const text = secrets.maskJson(body.text, (member) => !view?.caller.isMember || view.caller.user === member);
    return text === body.text ? body : new Json(text);
  };
}

/** Names the source of a result that came through `call_tool`, since the client knows only that tool. */
const markThirdParty: ResultFilter = (body, { kind, server, target }) =>
  kind === 'result' && target?.isWrapped && !needsInput({ result: body })
    ? body.withMeta({ 'gateway/third-party': { server, tool: target.name } })
    : body;

/** A client that asked for a qualified URI must get the contents under qualified URIs. */
const qualifyContents: ResultFilter = (body, { kind, server, target }) =>
  kind === 'result' && target?.isQualified ? withQualifiedContents(server, body) : body;

/** Makes the URIs in a skill's entry, and in a folder's listing, lead back to their server. */
const routeSkills: ResultFilter = (body, { kind, method, server, view, target }) => {
  if (kind !== 'result' || !target || (method !== 'skills/get' && method !== 'resources/directory/read')) return body;
  const routed = (entry: Json): Json =>
    view?.routing.resources?.listedSkill(server, entry, target.isQualified) ?? entry;
  const [skill, children] = [body.object('skill'), body.get('resources')];
  if (skill) return body.with({ skill: routed(skill) });
  if (!children?.isArray) return body;
  // As in `resources/list`, what policy rejects is not listed.
  const isListed = (child: Json): boolean => !target.evaluator.rejectsOutright({ uri: child.string('uri') });
  return routed(body.with({ resources: children.items.filter(isListed) }));
};

/** Makes each `resource_link` lead back to the server that sent it. */
const routeLinks: ResultFilter = (body, { kind, server, view }) => {
  // `includes` stops at each copy of its first character, and "_" is rarer than the "r" of "resource_link".
  if (kind !== 'result' || !view || view.only !== undefined || !body.text.includes('_link"')) return body;
  return view.routing.resources?.withReadableLinks(server, body) ?? body;
};

/** Members may have different permissions, so a cache between them and the gateway must not share a result. */
const keepCachesPrivate: ResultFilter = (body, { kind, view, target }) =>
  kind === 'result' && view?.caller.isMember && target?.kind === 'read' && body.string('cacheScope') === 'public'
    ? body.with({ cacheScope: 'private' })
    : body;

/** What the result hook does, in order. */
export function resultFilters(secrets: Secrets): ResultFilter[] {
  return [maskSecrets(secrets), markThirdParty, qualifyContents, routeSkills, routeLinks, keepCachesPrivate];
}
