/** Where `service install` puts things, and what it tells every user of the machine. Only root can change any of it. */
import { existsSync, readFileSync } from "node:fs";

const SETTINGS = "/etc/onceover";
const PROGRAM = "/opt/onceover";
const HOME = "/var/lib/onceover";

export const SERVICE = {
  user: process.platform === "darwin" ? "_onceover" : "onceover",
  program: PROGRAM,
  command: `${PROGRAM}/bin/onceover`,
  settings: SETTINGS,
  config: `${SETTINGS}/onceover.yaml`,
  envFile: `${SETTINGS}/onceover.env`,
  record: `${SETTINGS}/service.json`,
  sealedToken: `${SETTINGS}/sealed-token`,
  hookEnv: `${SETTINGS}/hook.env`,
  home: HOME,
  dataDir: `${HOME}/data`,
  tickets: `${HOME}-tickets`,
} as const;

export interface Account {
  readonly uid: number;
  readonly gid: number;
}

export interface InstalledService {
  readonly url: string;
  /** The config that was moved, which is where `service uninstall` puts it back, and its owner. */
  readonly from: string;
  readonly owner: Account;
  /** The clients whose managed settings were written, each with its file. */
  readonly hooks: Readonly<Record<string, string>>;
}

export function installedService(): InstalledService | undefined {
  if (!existsSync(SERVICE.record)) return undefined;
  return JSON.parse(readFileSync(SERVICE.record, "utf8")) as InstalledService;
}
