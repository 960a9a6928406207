import { hostname } from 'node:os';
import type { Kysely } from 'kysely';
import type { Store } from '../../store/store.ts';
import { deriveKey, seal, unseal } from '../../system/cipher.ts';

interface Schema {
  /** `proof` is a known text, encrypted with the process's GATEWAY_SECRET_KEY. */
  vault_key_holders: { process: string; host: string; proof: string; started_at: number };
}

const PROOF = 'key holder';
/** A replica that is absent may only have lost its connection, so its row is kept this long after its start. */
const RETENTION_MS = 30 * 86_400_000;

/** Records which GATEWAY_SECRET_KEY each replica has, so that a rotation does not lock a running one out of the vault. */
export class KeyHolders {
  readonly #database: Kysely<Schema>;

  constructor(private readonly store: Store) {
    this.#database = store.tables();
  }

  async register(key: string): Promise<void> {
    const process = this.store.signals.id;
    const proof = seal(await deriveKey(key, process), PROOF, PROOF);
    const old = this.#database.selectFrom('vault_key_holders').select('process');
    for (const row of await old.where('started_at', '<', Date.now() - RETENTION_MS).execute())
      if (!(await this.#isRunning(row.process)))
        await this.#database.deleteFrom('vault_key_holders').where('process', '=', row.process).execute();
    await this.#database
      .insertInto('vault_key_holders')
      .values({ process, host: hostname(), proof, started_at: Date.now() })
      .execute();
  }

  /** The hosts of the running replicas that have another key. */
  async lacking(key: string): Promise<string[]> {
    const hosts: string[] = [];
    for (const { process, host, proof } of await this.#database.selectFrom('vault_key_holders').selectAll().execute())
      if ((await this.#isRunning(process)) && unseal(await deriveKey(key, process), PROOF, proof) === undefined)
        hosts.push(host);
    return hosts;
  }

  async #isRunning(process: string): Promise<boolean> {
    return (await this.store.replicaSignals?.isPresent(process)) ?? false;
  }
}
