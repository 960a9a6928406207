import { execFile, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect } from 'vitest';
import { isLinuxCi } from './ci.js';

const PROGRAMS = ['dbus-daemon', 'dbus-send', 'gnome-keyring-daemon'];
export const lacksSecretService =
  !isLinuxCi && (process.platform !== 'linux' || PROGRAMS.some((name) => spawnSync(name, ['--help']).error));

const [SERVICE, LOGIN] = ['org.freedesktop.secrets', '/org/freedesktop/secrets/collection/login'];

/** Gives the sandbox a D-Bus of its own, which starts nothing by itself, and lets its gateways use a keychain there. */
export async function privateBus(box, socket = 'bus') {
  const address = `unix:path=${join(box.root, socket)}`;
  const policy =
    '<policy context="default"><allow send_destination="*"/><allow receive_sender="*"/><allow own="*"/></policy>';
  const config = box.write('../bus.conf', `<busconfig><listen>${address}</listen>${policy}</busconfig>`);
  Object.assign(box.env, { DBUS_SESSION_BUS_ADDRESS: address, XDG_RUNTIME_DIR: box.root, GATEWAY_KEY_STORE: '' });

  const start = (program, args) => {
    const child = spawn(program, args, { env: box.env, stdio: ['pipe', 'pipe', 'ignore'] });
    const exited = once(child, 'exit');
    const stop = () => child.kill('SIGKILL') && exited;
    box.onClose(stop);
    return { child, stop };
  };
  const send = async (to, ...words) =>
    (await promisify(execFile)('dbus-send', [`--bus=${address}`, '--print-reply', `--dest=${to}`, ...words])).stdout;
  const ask = (method, ...args) =>
    send(SERVICE, '/org/freedesktop/secrets', `org.freedesktop.Secret.Service.${method}`, ...args);
  const { child } = start('dbus-daemon', [`--config-file=${config}`, '--nofork', '--print-address']);
  await once(child.stdout, 'data');

  let keyring;
  return {
    /** Starts gnome-keyring unlocked, in place of any earlier one. */
    async unlock() {
      await keyring?.stop();
      keyring = start('gnome-keyring-daemon', ['--foreground', '--unlock', '--components=secrets']);
      keyring.child.stdin.end('password');
      await expect.poll(() => ask('ReadAlias', 'string:default')).toContain(LOGIN);
    },
    lock: () => ask('Lock', `array:objpath:${LOGIN}`),
    stop: () => keyring.stop(),
    items: async () => (await ask('SearchItems', 'dict:string:string:')).match(/\/org\/\S+\/login\/\d+/g) ?? [],
    remove: (item) => send(SERVICE, item, 'org.freedesktop.Secret.Item.Delete'),
  };
}
