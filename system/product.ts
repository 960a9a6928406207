import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';

/** Both this file and the bundles that contain it are one folder below the package's root. */
const ROOT = join(import.meta.dirname, '..');
const manifest = join(ROOT, 'package.json');

/** The `gateway` program. */
export const ENTRY = join(ROOT, 'dist', 'gateway.js');

export interface Installed {
  version: string;
  /** Differs whenever the program's files have been replaced, even by the same version. */
  build: string;
}

/** What is on disk now, which after an upgrade is not what is running. Absent while it is being replaced. */
export function installed(): Installed | undefined {
  try {
    const { version } = JSON.parse(readFileSync(manifest, 'utf8')) as { version: string };
    const { size, ctimeMs } = statSync(ENTRY);
    return { version, build: `${version}-${size}-${ctimeMs}` };
  } catch {
    return undefined;
  }
}

const { version, build } = installed() ?? { version: '0.0.0', build: 'unbuilt' };

export const PRODUCT = { name: 'colony-gateway', version };
export const USER_AGENT = `${PRODUCT.name}/${version}`;
export const BUILD = build;
