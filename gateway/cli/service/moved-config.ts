/** A config as it must read in its new folder, under a user who has neither the old one's environment nor its home. */
import { isIP } from "node:net";
import { basename, dirname, isAbsolute, join, resolve } from "node:path";
import { Document, parseDocument } from "yaml";
import { ConfigError } from "../../../sdk/errors.ts";
import type { Problem } from "../../../sdk/policy/problems.ts";
import { errorFor, readDocument } from "../../config/document.ts";
import { readEnvFile } from "../../config/env-file.ts";
import { approversInClear, configFiles, loadSettings } from "../../config/load.ts";
import { statOf } from "../../config/paths/files.ts";
import type { Settings, StdioServer } from "../../config/settings.ts";
import { readTextFile } from "../../config/text-file.ts";
import { SERVER_CWD } from "../init/server-cwd.ts";
import { SERVICE } from "../shared/installed-service.ts";

export interface MovedConfig {
  /** As the config read where it was. */
  readonly settings: Settings;
  readonly document: Document;
  readonly envFile: string | undefined;
  readonly variables: Map<string, string>;
  /** Approvers whose token lay in clear, where an agent may have read it. */
  readonly exposed: readonly string[];
  /** Servers whose paths were spelt out, so that their pins no longer hold. */
  readonly rewritten: readonly string[];
}

type Path = readonly (string | number)[];

/** Throws a ConfigError for whatever would break the service, or leave a way into it. */
export function moveConfig(file: string): MovedConfig {
  const settings = loadForService(file);
  const problems = problemsOf(settings);
  if (problems.length > 0) throw errorFor(readDocument(file), problems);

  const document = editable(file);
  document.set("envFile", basename(SERVICE.envFile));
  document.set("dataDir", SERVICE.dataDir);
  document.delete("keyDir");
  document.set("requireSandbox", true);
  const rewritten = new Set<string>();
  for (const server of settings.servers.values()) {
    const paths = server.type === "stdio" ? pathsOf(server) : server.type === "sql" ? sqlPaths(server) : [];
    for (const [at, path] of paths) {
      const written = document.getIn(["mcpServers", server.name, ...at]);
      if (written === path) continue;
      document.setIn(["mcpServers", server.name, ...at], path.replaceAll("${", "$$${"));
      rewritten.add(server.name);
    }
  }

  const [, envFile] = configFiles(file, {});
  const variables = envFile === undefined ? new Map<string, string>() : readEnvFile(envFile);
  return { settings, document, envFile, variables, exposed: approversInClear(file), rewritten: [...rewritten] };
}

export function loadForService(file: string): Settings {
  try {
    return loadSettings(file, {});
  } catch (error) {
    if (!(error instanceof ConfigError) || !error.message.includes("is not set")) throw error;
    throw new ConfigError(`${error.message}\nA service has none of your environment: put each value in the envFile`);
  }
}

/** YAML keeps its comments. */
export function editable(file: string): Document {
  const document = parseDocument(readTextFile(file), { intAsBigInt: true });
  return /\.jsonc?$/i.test(file) || document.errors.length > 0 ? new Document(readDocument(file).value) : document;
}

export function textOf(document: Document): string {
  return document.toString({ lineWidth: 0, flowCollectionPadding: false });
}

function problemsOf({ servers, listen, dataDir, keyDir }: Settings): Problem[] {
  const bare = [...servers.values()].filter((server) => server.type === "stdio" && !server.sandbox);
  const unconfined =
    "would run as the service, and could read its keys: give it a sandbox, or run it yourself behind a url";
  const elsewhere = `may be shared with other gateways, so it is not moved: if it is not, put it in ${dataDir}/keys`;
  return [
    ...bare.map(({ name }) => ({ path: ["mcpServers", name], message: unconfined })),
    ...(listen.port === 0 ? [{ path: ["listen"], message: "needs a fixed port for a service" }] : []),
    ...(isIP(listen.host)
      ? []
      : [{ path: ["listen"], message: "needs an IP address for a service, such as 127.0.0.1" }]),
    ...(keyDir === join(dataDir, "keys") ? [] : [{ path: ["keyDir"], message: elsewhere }]),
  ];
}

/** A server that names something relative to the config's folder goes on starting there. The empty folder moves along. */
function pathsOf({ command, args, env, cwd, writtenCwd, sandbox }: StdioServer): [Path, string][] {
  const words = [command, ...args, ...Object.values(env)].flatMap((word) => [word, word.replace(/^[^=]*=/, "")]);
  const isRelative = (word: string) =>
    word !== "" && !isAbsolute(word) && (/^\.\.?\//.test(word) || statOf(resolve(cwd, word)));
  const needsFolder = (writtenCwd !== undefined && writtenCwd !== SERVER_CWD) || words.some(isRelative);
  const grants = (["read", "write"] as const).flatMap((kind) =>
    (sandbox?.[kind] ?? []).map((path, index): [Path, string] => [["sandbox", kind, index], path]),
  );
  return needsFolder ? [[["cwd"], cwd], ...grants] : grants;
}

function sqlPaths({ root, trace }: { readonly root?: string; readonly trace?: string }): [Path, string][] {
  return Object.entries({ root, trace }).flatMap(([key, path]): [Path, string][] => (path ? [[[key], path]] : []));
}

/** The folders under `dataDir` that are the gateway's. It may hold others, if it is the config's own folder. */
export function storedFolders({ database }: Pick<Settings, "database">): string[] {
  return database === undefined ? ["keys", "database"] : ["keys"];
}

export function writtenCwds({ servers }: Settings): unknown[] {
  return [...servers.values()].map((server) => server.type === "stdio" && server.writtenCwd);
}

export function envFileBeside(config: string): string {
  return join(dirname(config), basename(SERVICE.envFile));
}
