import type { Dialect } from './dialects.ts';
import type { Table } from './values.ts';

/** How an editor starts the gateway. */
export interface Launch {
  command: string;
  args: string[];
  env: Record<string, string>;
  /** The variables that the gateway's servers refer to. */
  variables: string[];
}

/** How an editor reaches a team's gateway. With no token, it signs in by OAuth. */
export interface Remote {
  url: string;
  token: { variable: string } | { value: string } | undefined;
}

/** One change to an editor's file. */
export type Edit = { file: string } & (
  | { kind: 'set'; path: string[]; value: unknown }
  | { kind: 'remove'; path: string[] }
  | { kind: 'append'; path: string[]; value: unknown }
  | { kind: 'create'; text: string }
);

/** What an editor says about a server outside the server's own entry. */
export interface Restrictions {
  isDisabled?: boolean;
  /** Globs over its tools' names. */
  rejected?: string[];
  approvesByItself?: boolean;
}

export interface Surroundings {
  /** The content of the file that holds the entry. */
  content: Table;
  /** The project that the entry is for. */
  root: string | undefined;
  read(file: string): Table;
}

export interface Editor {
  id: string;
  title: string;
  /** All are read. The gateway is registered in the first that exists, or else the first. */
  userFiles(): string[];
  /** Relative to a project's root. */
  projectFiles: string[];
  /** Where in a file the servers are. */
  table(content: Table): string[];
  /** Where in the user's file the servers for one project are. */
  privateTable?(root: string): string[];
  dialect: Dialect;
  /** What a bare number under `timeout` limits, and its unit in milliseconds. */
  timeout?: { key: 'startTimeout' | 'callTimeout'; unit: number };
  restrictions?(server: string, around: Surroundings): Restrictions;
  expose: 'all' | 'search' | 'auto';
  workspaceVariable?: string;
  /** It starts servers with hardly any of its own environment. */
  stripsEnvironment?: boolean;
  registration(launch: Launch, content: Table): Table;
  /** Absent if its file can hold only local servers. */
  remoteRegistration?(remote: Remote, content: Table): Table;
  /** It cannot be told to take a header from a variable. */
  lacksVariables?: boolean;
  /** Keeps its agent from running these subcommands of `gateway`. `file` is where the gateway is registered. */
  denials?(commands: string[], file: string, content: Table): Edit[];
}
