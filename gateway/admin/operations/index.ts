import { AUDIT_OPERATIONS, type AuditOperationServices } from './audit.ts';
import { CATALOG_OPERATIONS, type CatalogOperationServices } from './catalog.ts';
import { COLONY_OPERATIONS, type ColonyOperationServices } from './colony.ts';
import { CONSOLE_OPERATIONS, type ConsoleOperationServices } from './console.ts';
import { IDENTITY_OPERATIONS, type IdentityOperationServices } from './identity.ts';
import { PACKAGE_OPERATIONS, type PackageOperationServices } from './packages.ts';
import { POLICY_OPERATIONS, type PolicyOperationServices } from './policy.ts';
import { REGISTRY_OPERATIONS, type RegistryOperationServices } from './registry.ts';
import { SANDBOX_OPERATIONS, type SandboxOperationServices } from './sandboxes.ts';
import { SERVER_OPERATIONS, type ServerOperationServices } from './servers.ts';
import { SIGN_IN_OPERATIONS, type SignInOperationServices } from './sign-ins.ts';
import { TOOL_OPERATIONS, type ToolOperationServices } from './tools.ts';
import { USER_OPERATIONS, type UserOperationServices } from './users.ts';
import { VAULT_OPERATIONS, type VaultOperationServices } from './vault.ts';

/** Everything that the admin API does, by name. The CLI, the HTTP routes and the console are all made from this. */
export const OPERATIONS = {
  ...POLICY_OPERATIONS,
  ...SIGN_IN_OPERATIONS,
  ...IDENTITY_OPERATIONS,
  ...USER_OPERATIONS,
  ...VAULT_OPERATIONS,
  ...AUDIT_OPERATIONS,
  ...CATALOG_OPERATIONS,
  ...TOOL_OPERATIONS,
  ...SANDBOX_OPERATIONS,
  ...COLONY_OPERATIONS,
  ...CONSOLE_OPERATIONS,
  ...PACKAGE_OPERATIONS,
  ...REGISTRY_OPERATIONS,
  ...SERVER_OPERATIONS,
};

export type Operations = typeof OPERATIONS;

export type OperationServices = PolicyOperationServices &
  SignInOperationServices &
  IdentityOperationServices &
  UserOperationServices &
  VaultOperationServices &
  AuditOperationServices &
  CatalogOperationServices &
  ToolOperationServices &
  SandboxOperationServices &
  ColonyOperationServices &
  ConsoleOperationServices &
  PackageOperationServices &
  RegistryOperationServices &
  ServerOperationServices;
