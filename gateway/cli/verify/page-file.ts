import { statSync, writeFileSync } from "node:fs";
import { codeOf, ConfigError, messageOf } from "../../../sdk/errors.ts";
import { accountOf } from "./account.ts";
import { checkFile, type CheckOptions, type Verdict } from "./check-file.ts";
import { pageOf, refusalPage } from "./page.tsx";

/** Whatever goes wrong, no page of an earlier run is left there to be taken for this one's. */
export async function checkToPage(file: string, path: string, options: CheckOptions): Promise<Verdict> {
  const inputs = [file, options.keys, options.call, options.since, options.passkeys, ...(options.bundle ?? [])];
  if (inputs.some((input) => input !== undefined && isSameFile(input, path))) {
    throw new ConfigError(`--page would overwrite ${path}, which is being checked`, "wrong_usage");
  }
  write(path, refusalPage("NOT CHECKED", "it did not finish. The command's own output says why."));
  const verdict = await checkFile(file, options);
  if (!verdict.valid) write(path, refusalPage("NOT VALID", `${verdict.detail} (${verdict.reason})`));
  else if ("calls" in verdict) write(path, pageOf(accountOf(verdict, options.call), new Date()));
  return verdict;
}

function isSameFile(...paths: [string, string]): boolean {
  try {
    const [one, other] = paths.map((path) => statSync(path, { bigint: true }));
    return one?.ino === other?.ino && one?.dev === other?.dev;
  } catch {
    return false;
  }
}

function write(path: string, html: string): void {
  try {
    writeFileSync(path, html);
  } catch (error) {
    const why = codeOf(error) === "ENOENT" ? "there is no such folder" : (codeOf(error) ?? messageOf(error));
    throw new ConfigError(`cannot write ${path}: ${why}`, "unwritable_file");
  }
}
