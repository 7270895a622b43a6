/** A config file once it is read and checked: defaults filled in, paths absolute, durations in milliseconds. */
import type { Effect } from "../../sdk/export/decide.ts";
import type { Policy } from "../../sdk/policy/policy.ts";
import type { Rate } from "../../sdk/policy/rate.ts";
import type { Contract } from "./contracts.ts";
import type { PerUserSettings } from "./per-user.ts";
import type { ReceiverSettings } from "./receivers.ts";
import type { RedactSettings } from "../secrets/secrets.ts";
import type { SecretSettings } from "../secrets/separation.ts";
import type { SandboxSettings } from "./sandbox-schema.ts";
import type { SqlLimits, SqlSettings } from "./sql-schema.ts";
import type { SsoSettings } from "./sso.ts";
import type { TrustSettings } from "./trust-schema.ts";

export interface Settings extends SecretSettings {
  /** The config file that these came from. */
  readonly file: string;
  /** Port 0 takes any free port. */
  readonly listen: { readonly host: string; readonly port: number };
  /** With no final slash. Undefined means the address that the gateway listens on. */
  readonly publicUrl: string | undefined;
  /** A PostgreSQL URL. Undefined means the embedded store under `dataDir`. */
  readonly database: string | undefined;
  readonly dataDir: string;
  readonly keyDir: string;
  readonly lease: number;
  /** How long a stopping gateway waits for the calls that are running. */
  readonly drain: number;
  readonly retention: number;
  /** How often each server is asked for its lists, to find a change that it did not announce. */
  readonly relist: number;
  readonly resumeTool: boolean;
  readonly logLevel: "debug" | "info" | "warn" | "error" | "silent";
  readonly limits: Limits;
  readonly agents: ReadonlyMap<string, AgentSettings>;
  readonly approvers: ReadonlyMap<string, ApproverSettings>;
  /** Every tenant that an agent or approver belongs to. */
  readonly tenants: readonly string[];
  readonly servers: ReadonlyMap<string, ServerSettings>;
  readonly sso: SsoSettings | undefined;
  readonly policy: Policy;
  readonly receivers: ReadonlyMap<string, ReceiverSettings>;
}

export interface Limits extends SqlLimits {
  /** Bytes in one request. */
  readonly request: number;
  readonly nesting: number;
  /** Bytes in one message from an upstream. */
  readonly upstreamAnswer: number;
  /** Pending approvals per agent. */
  readonly pendingApprovals: number;
  /** How many of one agent's refusals a gateway stores. */
  readonly refusals: Rate;
  /** Pages of one upstream list. */
  readonly listPages: number;
  /** Child processes or sessions that one agent may hold on one server. */
  readonly connections: number;
}

export interface AgentSettings {
  readonly name: string;
  readonly tenant: string;
  /** In lower-case hex. The token itself is not kept. Undefined for an OAuth agent. */
  readonly tokenSha256: string | undefined;
  /** The id of the person on whose behalf it calls, from the config or from a verified claim. */
  readonly actsFor: string | undefined;
  /** For an OAuth agent: the settings that let its token in, and the token's value of the person claim. */
  readonly oauth?: { readonly admission: string; readonly user: string | undefined };
  /** The agent's own `hold`, or else the config's. */
  readonly hold: number;
  readonly rateLimit: Rate | undefined;
  readonly grants: readonly Effect[];
}

export interface ApproverSettings {
  readonly name: string;
  readonly tenant: string;
  /** Undefined for someone who comes only by sign-on or Slack. */
  readonly tokenSha256: string | undefined;
  readonly sso: string | false | undefined;
  readonly groups: readonly string[];
  readonly admin: boolean;
}

interface AnyServer {
  readonly name: string;
  readonly identity: string;
  readonly timeout: number;
  readonly rateLimit: Rate | undefined;
  /** The tenants that it serves. */
  readonly tenants: readonly string[];
}

interface RelayedServer extends AnyServer, TrustSettings {
  /** Who shares one child process or upstream session. `auto` is the default: see docs/protocol.md. */
  readonly isolation: "auto" | "tenant" | "agent" | "session";
  /** Whether the server is told a client's roots. On by default only under `isolation: agent` or `session`. */
  readonly forwardRoots: boolean;
  /** Whether each call carries its ALLOW certificate. */
  readonly attachCertificate: boolean;
  /** By tool. */
  readonly contracts: ReadonlyMap<string, Contract>;
  readonly checkOutputSchema: boolean;
  readonly redact: RedactSettings | undefined;
  /** Under `credentials: per-user`. */
  readonly perUser?: PerUserSettings | undefined;
}

export interface StdioServer extends RelayedServer {
  readonly type: "stdio";
  readonly command: string;
  readonly args: readonly string[];
  readonly env: Readonly<Record<string, string>>;
  /** Where the child starts: `cwd`, or else the config's folder. */
  readonly cwd: string;
  /** `cwd` as written, which is what the server digest binds, so that replicas may keep their configs anywhere. */
  readonly writtenCwd: string | undefined;
  readonly sandbox: SandboxSettings | undefined;
}

export interface HttpServer extends RelayedServer {
  readonly type: "http" | "sse";
  readonly url: string;
  readonly headers: Readonly<Record<string, string>>;
  readonly oauth: OAuthSettings | undefined;
}

export interface OAuthSettings {
  readonly grant: "client_credentials" | "authorization_code";
  /** Required for `client_credentials`. Otherwise, left out, the gateway registers itself. */
  readonly clientId: string | undefined;
  readonly clientSecret: string | undefined;
  readonly scope: string | undefined;
  /** The authorization server. Left out, it is discovered from the MCP server's metadata. */
  readonly issuer: string | undefined;
}

/** The gateway's own read-only SQL tools. */
export interface SqlServer extends RelayedServer, SqlSettings {
  readonly type: "sql";
  /** `root` as written, which is what the server digest binds. */
  readonly writtenRoot: string | undefined;
}

/** The caller runs the tool itself, through the SDK. */
export interface ExternalServer extends AnyServer {
  readonly type: "external";
}

export type UpstreamSettings = StdioServer | HttpServer | SqlServer;
export type ServerSettings = UpstreamSettings | ExternalServer;
