import { GatewayError } from '../protocol/errors.ts';

function pageOf(publicUrl: string | undefined): string | undefined {
  return publicUrl && `${publicUrl}/console#/sign-ins`;
}

/** Tells a model where its person sets their own secrets. The value must not pass through the model. */
export function userSecretAdvice(names: string[], publicUrl: string | undefined): string {
  const commands = names.map((name) => `\`gateway secret set ${name} --own${publicUrl ? ` --url ${publicUrl}` : ''}\``);
  const page = publicUrl ? `to set it at ${pageOf(publicUrl)} or ` : '';
  return `Ask the person ${page}to run ${commands.join(' and ')}. Do not ask them for the value.`;
}

export function userSecretsMissing(server: string, names: string[], publicUrl: string | undefined): GatewayError {
  const problem = `Server "${server}" needs the person's own ${names.join(' and ')}, which is not set.`;
  return new GatewayError('AUTH_REQUIRED', `${problem} ${userSecretAdvice(names, publicUrl)}`, {
    url: pageOf(publicUrl),
  });
}
