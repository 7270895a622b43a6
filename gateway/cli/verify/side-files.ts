/** The files that the checker brings: keys, a call, a checkpoint. A fault in one is wrong usage, never a verdict. */
import { z } from "zod";
import { RawJson } from "../../../sdk/binding/raw-json.ts";
import { readJson } from "../../../sdk/binding/read-json.ts";
import { ConfigError, messageOf } from "../../../sdk/errors.ts";
import type { ExpectedCall } from "../../../sdk/evidence/call.ts";
import type { KeySet } from "../../../sdk/evidence/certificate.ts";
import { readUnverifiedCheckpoint } from "../../../sdk/evidence/checkpoint.ts";
import { passkeySetSchema, type PasskeySet } from "../../../sdk/evidence/passkey/format.ts";
import { readTextFile } from "../../config/text-file.ts";

function readAs<Value>(path: string, what: string, read: (text: string) => Value): Value {
  const text = readTextFile(path);
  try {
    return read(text);
  } catch (error) {
    const issue = error instanceof z.ZodError ? error.issues[0] : undefined;
    const problem = issue ? [issue.path.join("."), issue.message].filter(Boolean).join(": ") : messageOf(error);
    throw new ConfigError(`${path} is not ${what}: ${problem}`, "unreadable_file");
  }
}

export function readKeysFile(path: string): KeySet {
  const schema = z.object({ keys: z.array(z.unknown()) });
  return readAs(path, "a JWKS", (text) => schema.parse(readJson(text)) as KeySet);
}

export function readPasskeysFile(path: string): PasskeySet {
  return readAs(path, "an export of passkeys", (text) => passkeySetSchema.parse(readJson(text)));
}

const callSchema = z.strictObject({
  tool: z.string().optional(),
  /** As in the params of `tools/call`. */
  name: z.string().optional(),
  _meta: z.unknown().optional(),
  arguments: z.unknown().optional(),
  server: z.string().optional(),
  schema: z.unknown().optional(),
  context: z
    .strictObject({
      tenant_id: z.string(),
      principal_id: z.string(),
      session_id: z.string().nullish(),
      attributes: z.record(z.string(), z.unknown()).optional(),
    })
    .optional(),
});

export function readCallFile(path: string): ExpectedCall {
  return readAs(path, "a call", (text) => {
    const { name, tool = name, server, schema, context } = callSchema.parse(readJson(text));
    if (tool === undefined) throw new Error('it names no "tool"');
    return {
      tool,
      server,
      schema,
      argumentsJson: RawJson.parse(text).get("arguments")?.text,
      context: context && {
        tenantId: context.tenant_id,
        principalId: context.principal_id,
        sessionId: context.session_id,
        attributes: context.attributes,
      },
    };
  });
}

/** The note itself, or JSON that holds it as `checkpoint`: a bundle's last line, or an answer of the API. */
export function readCheckpointFile(path: string): string {
  return readAs(path, "a checkpoint", (text) => {
    const trimmed = text.trim();
    const isJson = trimmed.startsWith("{");
    const note = isJson ? z.object({ checkpoint: z.string() }).parse(readJson(text)).checkpoint : `${trimmed}\n`;
    readUnverifiedCheckpoint(note);
    return note;
  });
}
