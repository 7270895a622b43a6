import { createReadStream } from "node:fs";
import { stat } from "node:fs/promises";
import { codeOf, ConfigError, messageOf } from "../../../sdk/errors.ts";
import { linesOf } from "../../../sdk/evidence/bundle/lines.ts";
import { progressBar } from "./progress-bar.ts";

export interface EvidenceFile {
  readonly isBundle: boolean;
  readonly lines: AsyncIterable<readonly string[]>;
}

/** Reads the file once, from start to end, so that a pipe works too. */
export async function openEvidence(file: string): Promise<EvidenceFile> {
  const rest = linesOf(chunksOf(file));
  const head: string[][] = [];
  let filled: string[] = [];
  while (filled.length < 2) {
    const next = await rest.next();
    if (next.done) break;
    head.push(next.value);
    filled = [...filled, ...next.value.filter((line) => line.trim() !== "")];
  }
  async function* lines() {
    yield* head;
    yield* rest;
  }
  // The second line counts too, so that damage to the first is reported as damage to a bundle.
  return { isBundle: filled.slice(0, 2).some(isBundleLine), lines: lines() };
}

function isBundleLine(line: string): boolean {
  return /^\s*\{\s*"(index|certificate|checkpoint)"\s*:/.test(line) && !/"hashes"\s*:\s*\[/.test(line);
}

const REASONS: Readonly<Record<string, string>> = {
  ENOENT: "there is no such file",
  EISDIR: "it is a folder, not a file",
  EACCES: "permission is denied",
};

export async function* chunksOf(file: string): AsyncGenerator<Uint8Array> {
  let bar;
  try {
    bar = progressBar(file === "-" ? 0 : (await stat(file)).size);
    for await (const chunk of (file === "-" ? process.stdin : createReadStream(file)) as AsyncIterable<Buffer>) {
      yield chunk;
      bar.advance(chunk.length);
    }
  } catch (error) {
    const reason = REASONS[codeOf(error) ?? ""] ?? messageOf(error);
    throw new ConfigError(`cannot read ${file}: ${reason}`, "unreadable_file");
  } finally {
    bar?.clear();
  }
}
