/** What a server needs only once a tool is called, so that starting it in a sandbox shows nothing wrong. */
import { dirname, isAbsolute, resolve } from "node:path";
import type { StdioServer } from "../../config/settings.ts";
import { grantedUnder } from "./mounts.ts";

const DRIVES_BROWSER = /playwright|puppeteer|chrome-devtools-mcp/i;
const JOINS_BROWSER = /^--(?:cdp-endpoint|extension|browser-?url|ws-?endpoint)\b/i;
const IS_FILESYSTEM = /server-filesystem/;
const IS_MEMORY = /server-memory/;
const DATABASE = /^(?:--[\w-]+=)?((?!-)[^\s:=]+\.(?:db|sqlite3?|duckdb))$/;

/** The folders of the files that it keeps its data in. It needs all of each, for a journal or a file to rename. */
export function dataFolders(server: StdioServer): string[] {
  const databases = [...server.args, ...Object.values(server.env)].flatMap((text) => DATABASE.exec(text)?.[1] ?? []);
  return [...databases, ...memoryFile(server)].map((file) => dirname(resolve(server.cwd, file)));
}

/** Why its tools are likely to fail in its sandbox, though it starts there. */
export function unmetNeed(server: StdioServer): string | undefined {
  const { sandbox, args } = server;
  if (!sandbox) return undefined;
  if (runs(server, DRIVES_BROWSER) && !args.some((word) => JOINS_BROWSER.test(word)))
    return "it starts a browser, which needs its own files, a display and namespaces";
  if (server.forwardRoots && sandbox.read.length + sandbox.write.length === 0 && runs(server, IS_FILESYSTEM))
    return "it takes its folders from the client's roots, and the sandbox grants none";
  if (runs(server, IS_MEMORY) && memoryFile(server).length === 0)
    return "it saves beside its own code, which is read-only there, unless MEMORY_FILE_PATH is an absolute path";
  const isWritable = grantedUnder(sandbox.write, sandbox.configFolder);
  const locked = memoryFile(server).some((file) => !isWritable(dirname(file)));
  return locked ? "it saves by renaming, so the folder of MEMORY_FILE_PATH has to be under sandbox.write" : undefined;
}

function memoryFile(server: StdioServer): string[] {
  const file = server.env.MEMORY_FILE_PATH ?? "";
  return runs(server, IS_MEMORY) && isAbsolute(file) ? [file] : [];
}

/** A later argument that is a path is only something that the server is given. */
function runs({ command, args }: StdioServer, program: RegExp): boolean {
  const isCode = (word: string) => !/^[/.~]/.test(word) || /node_modules|\.[cm]?js$/.test(word);
  return [command, ...args.filter(isCode)].some((word) => program.test(word));
}
