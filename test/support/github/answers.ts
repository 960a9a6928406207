/** Thrown by a route to answer with one of GitHub's error bodies. */
export class Refusal extends Error {
  constructor(status, message, errors) {
    super(message);
    this.answer = {
      status,
      body: { message, errors, documentation_url: 'https://docs.github.com/rest', status: String(status) },
    };
  }
}

export function refuse(status, message, errors) {
  throw new Refusal(status, message, errors);
}

export const found = (value) => value ?? refuse(404, 'Not Found');
export const ok = (body) => ({ status: 200, body });
export const created = (body) => ({ status: 201, body });

export const invalid = (resource, field, code, message) =>
  refuse(422, 'Validation Failed', [{ resource, field, code, message }]);

export function required(body, field, type) {
  if (body[field] === undefined) refuse(422, `Invalid request.\n\n"${field}" wasn't supplied.`);
  if (typeof body[field] !== type) refuse(422, `Invalid request.\n\nFor 'properties/${field}', the type is wrong.`);
  return body[field];
}

export function limitLength(resource, field, text, maximum) {
  if (Array.from(String(text ?? '')).length > maximum)
    invalid(resource, field, 'invalid', `${field} is too long (maximum is ${maximum} characters)`);
}

/** One page of `items`, with a Link header that names only the pages that apply. */
export function paged(url, items) {
  const size = Math.min(Number(url.searchParams.get('per_page')) || 30, 100);
  const page = Number(url.searchParams.get('page')) || 1;
  const last = Math.ceil(items.length / size);
  const pages = { ...(page > 1 && { prev: page - 1, first: 1 }), ...(page < last && { next: page + 1, last }) };
  const link = Object.entries(pages)
    .map(([relation, number]) => {
      const target = new URL(url);
      target.searchParams.set('page', String(number));
      return `<${target.href}>; rel="${relation}"`;
    })
    .join(', ');
  return { ...ok(items.slice((page - 1) * size, page * size)), headers: link ? { link } : {} };
}
