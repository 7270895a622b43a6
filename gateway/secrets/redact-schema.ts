import { z } from "zod";
import { stepsOf } from "./paths.ts";
import { PATTERN_NAMES } from "./patterns.ts";

const path = z
  .string()
  .refine(
    (text) => stepsOf(text) !== undefined,
    "must be keys joined by dots, such as user.ssn, rows.*.token or **.password",
  );

/** A server's `redact`. */
export const redactSchema = z
  .strictObject({
    paths: z.array(path).default([]).describe("Values to replace in its results. * is any key or index, ** any depth."),
    patterns: z
      .union([z.boolean(), z.array(z.enum(PATTERN_NAMES))], {
        error: `must be true, or a list out of ${PATTERN_NAMES.join(", ")}`,
      })
      .transform((given) => (given === true ? PATTERN_NAMES : given || []))
      .prefault(false)
      .describe("Well-known forms of credential to cut out: true for all, or a list."),
  })
  .optional()
  .describe("What is cut out of this server's results, beside the configured secrets.");
