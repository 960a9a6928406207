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
  '/usr',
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

/** The system's programs, libraries and public settings, which every confined program may read. */
export function systemPaths(platform = process.platform): string[] {
  const settings = [...readdirSync('/etc').filter((name) => IN_ETC.test(name)), ...CERTIFICATES];
  return [...(platform === 'darwin' ? MACOS : LINUX), ...settings.map((name) => `/etc/${name}`)];
}
