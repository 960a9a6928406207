import type { Caller } from '../../config/load.ts';
import type { Expose } from '../../config/servers-schema.ts';
import type { Profile, Profiles } from '../profiles.ts';
import type { View } from '../view.ts';

/** Who is at an endpoint, and which endpoint it is. */
export interface Access {
  caller: Caller;
  /** The one server of a per-server endpoint. */
  only?: string | undefined;
  expose?: Expose | undefined;
  /** Where the ids of our questions start. An editor may still have some open from the gateway before this one. */
  questionsFrom?: number;
}

/** A connection's hold on its caller's profile. */
export class Seat {
  view: View;
  #profile: Profile | undefined;

  constructor(
    private readonly profiles: Profiles,
    { caller, only, expose }: Access,
  ) {
    this.#profile = profiles.open(caller);
    this.view = this.#profile.view(only, expose).serve();
  }

  /** Returns whether it moved. A team's member has no workspace on this machine, whatever their client says. */
  moveTo(workspace: string): boolean {
    const { caller, only, expose } = this.view;
    if (!this.#profile || caller.isMember) return false;
    this.#profile.release();
    this.#profile = this.profiles.open({ ...caller, workspace });
    this.view = this.#profile.view(only, expose).serve();
    return true;
  }

  leave(): void {
    this.#profile?.release();
    this.#profile = undefined;
  }
}
