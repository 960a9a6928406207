import { generateKeyPairSync, randomBytes, verify } from 'node:crypto';
import { created, found, ok, refuse } from './answers.ts';
import { timestamp } from './state.ts';

const APP_ID = 4242;

let keys;
const appKeys = () => (keys ??= generateKeyPairSync('rsa', { modulusLength: 2048 }));

function decode(part) {
  try {
    return JSON.parse(Buffer.from(part, 'base64url').toString()) ?? {};
  } catch {
    return {};
  }
}

function verifyJwt(authorization = '') {
  const [, header = '', claims = '', signature = ''] = /^bearer (.+)\.(.+)\.(.+)$/i.exec(authorization) ?? [];
  const signed = Buffer.from(`${header}.${claims}`);
  if (
    decode(header).alg !== 'RS256' ||
    !verify('sha256', signed, appKeys().publicKey, Buffer.from(signature, 'base64url'))
  )
    refuse(401, 'A JSON web token could not be decoded');
  const { iss, iat, exp } = decode(claims);
  const now = Date.now() / 1000;
  if (String(iss) !== String(APP_ID)) refuse(401, "'Issuer' claim ('iss') does not name this app");
  if (!Number.isInteger(iat) || iat > now) refuse(401, "'Issued at' claim ('iat') must be an Integer in the past");
  if (!Number.isInteger(exp) || exp <= now) refuse(401, "'Expiration time' claim ('exp') must be in the future");
  if (exp > now + 600) refuse(401, "'Expiration time' claim ('exp') is too far in the future");
}

/** One personal token, and one App with an installation for each owner. */
export function credentials(state) {
  const token = `ghp_${randomBytes(18).toString('hex')}`;
  const tokens = new Map([[token, { expires: Infinity }]]);
  const installations = new Map();
  const installationId = (owner) => {
    if (!installations.has(owner)) installations.set(owner, state.nextId());
    return installations.get(owner);
  };

  return {
    token,
    tokens,
    app: {
      id: APP_ID,
      installationId,
      get privateKey() {
        return appKeys().privateKey.export({ type: 'pkcs1', format: 'pem' });
      },
    },

    /** Every repository is private, so one that the caller may not see is not found. */
    authorize({ authorization }, repo) {
      if (!authorization) refuse(404, 'Not Found');
      const grant = tokens.get(/^(?:bearer|token) (.+)$/i.exec(authorization)?.[1]);
      if (!grant || grant.expires <= Date.now()) refuse(401, 'Bad credentials');
      if (!repo || (grant.owner && (grant.owner !== repo.owner || !repo.installed))) refuse(404, 'Not Found');
    },

    routes: {
      'GET /repos/{owner}/{repo}/installation'({ headers, repo }) {
        verifyJwt(headers.authorization);
        if (!repo?.installed) refuse(404, 'Not Found');
        return ok({ id: installationId(repo.owner), app_id: APP_ID, account: { login: repo.owner } });
      },

      'POST /app/installations/{id}/access_tokens'({ headers, params }) {
        verifyJwt(headers.authorization);
        const [owner] = found([...installations].find(([, id]) => String(id) === params.id));
        const issued = `ghs_${randomBytes(60).toString('hex')}`;
        const expires = Date.now() + 3_600_000;
        tokens.set(issued, { owner, expires });
        return created({
          token: issued,
          expires_at: timestamp(expires),
          permissions: { contents: 'write', issues: 'write', metadata: 'read', pull_requests: 'write' },
          repository_selection: 'selected',
        });
      },
    },
  };
}
