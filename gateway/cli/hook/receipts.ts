/** A receipt tells the hook that follows a tool which execution to end. It is an empty file, and permits nothing. */
import { hash } from "node:crypto";
import { mkdirSync, readdirSync, rmSync, statSync, unlinkSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { jcs } from "../../../sdk/binding/canonical.ts";
import { readJson } from "../../../sdk/binding/read-json.ts";
import { attempt } from "../../../sdk/errors.ts";
import type { RawJson } from "../../../sdk/json/raw-json.ts";
import type { ToolEvent } from "./clients.ts";

const KEPT_MS = 24 * 60 * 60 * 1000;

const short = (text: string) => hash("sha256", text).slice(0, 32);
const digestOf = ({ text }: RawJson) => short(attempt(() => jcs(readJson(text))) ?? text);

export class Receipts {
  readonly #folder = join(homedir(), ".cache", "onceover", "receipts");
  /** One use of a tool. For a client that has no ids, all its uses in a session. */
  readonly #use: string;

  /** Throws if there is nowhere to keep one, which is best known before an approval is spent. */
  constructor(server: string, { session, id, tool }: ToolEvent) {
    mkdirSync(this.#folder, { recursive: true, mode: 0o700 });
    this.#use = short(JSON.stringify([server, session, id, tool]));
  }

  /** `input` is what the tool is to run with. */
  keep(executionId: string, input: RawJson): void {
    writeFileSync(join(this.#folder, `${this.#use}.${executionId}.${digestOf(input)}`), "");
  }

  /** The newest for this very input. Failing that, unless `exactly`, the newest for this use. */
  take(input: RawJson, exactly: boolean): { executionId: string; differed: boolean } | undefined {
    const digest = digestOf(input);
    const all = readdirSync(this.#folder);
    // Ids sort by time.
    const mine = all
      .filter((name) => name.startsWith(this.#use))
      .sort()
      .reverse();
    const same = mine.filter((name) => name.endsWith(digest));
    const taken = [...same, ...(exactly ? [] : mine)].find((name) => this.#remove(name));
    for (const path of all.map((name) => join(this.#folder, name))) {
      const written = statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? Infinity;
      if (Date.now() - written > KEPT_MS) rmSync(path, { force: true });
    }
    const [, executionId, allowed] = taken?.split(".") ?? [];
    return executionId === undefined ? undefined : { executionId, differed: allowed !== digest };
  }

  /** False if another hook got there first. */
  #remove(name: string): boolean {
    return attempt(() => (unlinkSync(join(this.#folder, name)), true)) ?? false;
  }
}
