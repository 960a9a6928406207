import { readdirSync } from 'node:fs';

const LINUX = [
  '/usr',
  '/bin',
  '/sbin',
  '/lib',
  '/lib32',
  '/lib64',
  '/sys/devices/system',
  '/sys/fs/cgroup',
  '/nix/store',
  '/run/current-system/sw',
  '/home/linuxbrew/.linuxbrew',
  '/opt/google',
  '/var/cache/fontconfig',
];

const MACOS = [
  '/usr/bin',
  '/usr/sbin',
  '/usr/lib',
  '/usr/libexec',
  '/usr/share',
  '/usr/local',
  '/bin',
  '/sbin',
  '/System/Library',
  '/System/Cryptexes',
  '/System/Volumes/Preboot/Cryptexes',
  '/Library/Apple',
  '/Library/Developer',
  '/Library/Fonts',
  '/Library/Frameworks',
  '/Library/Java',
  '/Applications',
  '/opt/homebrew',
  '/opt/local',
  '/nix/store',
  '/var/db/dyld',
  '/var/db/timezone',
  '/var/select',
];

/** What programs need from /etc. The rest stays closed, because services keep their passwords there. */
const IN_ETC = new RegExp(
  `^(?:${[
    'ld\\.so\\..*|ld-musl-.*|alternatives|os-release|debian_version|localtime|timezone|locale\\..*|terminfo',
    'passwd|group|nsswitch\\.conf|hosts|hostname|host\\.conf|resolv\\.conf|gai\\.conf|services|protocols',
    'ca-certificates.*|crypto-policies|mime\\.types|fonts|chromium.*|java.*|python.*|perl',
  ].join('|')})$`,
);

/** The authorities' certificates, without the private keys that are kept beside them. */
const CERTIFICATES = [
  'ssl/certs',
  'ssl/cert.pem',
  'ssl/openssl.cnf',
  'pki/ca-trust',
  'pki/tls/certs',
  'pki/tls/cert.pem',
  'pki/tls/openssl.cnf',
];

/**
 * Homebrew and MacPorts keep their services' settings and data, such as a Postgres cluster, in `etc` and `var` beside the
 * programs. Under Homebrew those files belong to the user, so file permissions do not protect them.
 */
const PACKAGE_MANAGERS = {
  darwin: ['/opt/homebrew', '/usr/local', '/opt/local'],
  other: ['/home/linuxbrew/.linuxbrew'],
};
const IN_PACKAGE_MANAGER = [
  ['bin', 'sbin', 'lib', 'libexec', 'include', 'share', 'opt', 'Cellar', 'Caskroom', 'Frameworks', 'Library', 'go'],
  ['etc/ca-certificates', 'etc/fonts', 'etc/php'],
  ['openssl', 'openssl@3'].flatMap((name) => ['cert.pem', 'certs', 'openssl.cnf'].map((file) => `etc/${name}/${file}`)),
].flat();

/** The parts of a folder of programs that a confined program may read. */
export function publicPartsOf(folder: string, platform = process.platform): string[] {
  const isShared = PACKAGE_MANAGERS[platform === 'darwin' ? 'darwin' : 'other'].includes(folder);
  return isShared ? IN_PACKAGE_MANAGER.map((part) => `${folder}/${part}`) : [folder];
}

/** The system's programs, libraries and public settings, which every confined program may read. */
export function systemPaths(platform = process.platform): string[] {
  const settings = [...readdirSync('/etc').filter((name) => IN_ETC.test(name)), ...CERTIFICATES];
  const programs = (platform === 'darwin' ? MACOS : LINUX).flatMap((folder) => publicPartsOf(folder, platform));
  return [...programs, ...settings.map((name) => `/etc/${name}`)];
}
