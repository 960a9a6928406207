const NAMES = ['http_proxy', 'https_proxy', 'all_proxy'].flatMap((name) => [name, name.toUpperCase()]);

/** The variables that send a program's requests to the sandbox's proxy. */
export function proxyVariables(port: number): Record<string, string> {
  return Object.fromEntries(NAMES.map((name) => [name, `http://127.0.0.1:${port}`]));
}
