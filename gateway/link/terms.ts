import type { Expose } from '../../config/servers-schema.ts';

/**
 * What a link and a gateway agree on. A link may be of another release than the gateway, so this only ever grows.
 * The link asks for an HTTP upgrade on the control socket, and from then on both sides write one MCP message a line.
 */

export const LINK_PATH = '/link';
export const LINK_PROTOCOL = 'mcp-link';
export const LINK_HEADER = 'gateway-link';

export interface LinkTerms {
  /** Of the link's installation as it is on disk, which is what it would start. */
  version: string;
  /** The servers.json that the editor means. */
  config: string;
  /** How many gateways this link has had before. */
  earlier: number;
  server?: string | undefined;
  expose?: Expose | undefined;
}

/** The gateway is making way for another. The link should try again. */
export const MAKING_WAY = 503;

/** The gateway of this home serves another config. */
export const OTHER_CONFIG = 409;

/** From the gateway: it is about to stop, and with `restart` wants to be started again at once. */
export const LEAVING = 'notifications/gateway/leaving';

/** From the link: no more requests will follow on this connection. */
export const LEFT = 'notifications/gateway/left';
