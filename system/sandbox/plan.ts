import type { Link } from '../real-path.ts';
import type { PathGrants } from './grants.ts';
import type { Destination } from './hosts.ts';

/** The variable that carries the plan, as JSON. Arguments would not do, because every user can read those. */
export const PLAN_VARIABLE = 'GATEWAY_SANDBOX_PLAN';

/** What the first process in a sandbox (`enter.ts`) does before it becomes the confined program. */
export interface Plan {
  file: string;
  argv: string[];
  env: Record<string, string>;
  /** Where the library for calling C functions is installed. */
  koffi: string;
  /** Links from the private home to the granted parts of the real one. */
  homeLinks: Link[];
  /** Loopback addresses to listen on. The sockets are handed to the gateway, in this order. */
  listeners: Destination[];
  linux?: LinuxPlan;
}

export interface LinuxPlan {
  /** The version of Landlock to use, or 0 if the kernel has none. */
  landlockVersion: number;
  /** Set when there are no namespaces, so that Landlock and seccomp must enforce everything. */
  alone?: { paths: PathGrants; hasNetwork: boolean };
}
