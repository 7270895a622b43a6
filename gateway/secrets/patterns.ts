/**
 * Credentials that can be told by their form. Each pattern starts at fixed text, and each repeat is either bounded or
 * entered only at the start of a word, with no repeat inside another. So the time is linear in the text.
 */
import type { Needle } from "./needles.ts";

/** Where a pattern has a group, that group is the credential, and it ends the match. */
function form(anchor: string, pattern: RegExp): Needle {
  return {
    anchor,
    find: (text) =>
      Array.from(text.matchAll(pattern), ({ index, 0: whole, 1: secret = whole }) => {
        return [index + whole.length - secret.length, index + whole.length];
      }),
  };
}

export const PATTERNS = {
  aws: [form("IA", /\bA[KS]IA[A-Z\d]{16}\b/g)],
  bearer: [form("earer", /\b[Bb]earer ([\w.~+/-]{20}[\w.~+/=-]*)/g)],
  github: [form("gh", /\bgh[pousr]_\w{36}\w*/g), form("github_pat_", /\bgithub_pat_\w{22}\w*/g)],
  gitlab: [form("glpat-", /\bglpat-[\w-]{20}[\w.-]*/g)],
  google: [form("AIza", /(?<![\w+/])AIza[\w-]{35}(?![\w-])/g)],
  jwt: [form("eyJ", /(?<![\w.-])eyJ[\w-]+\.eyJ[\w-]+\.[\w-]*/g)],
  npm: [form("npm_", /\bnpm_[A-Za-z\d]{36}\b/g)],
  "private-key": [
    form(
      "PRIVATE",
      /-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----[A-Za-z\d+/=\s]*(?:-----END [A-Z ]{0,20}PRIVATE KEY-----)?/g,
    ),
  ],
  sk: [form("sk-", /(?<![\w-])sk-[\w-]{32}[\w-]*/g)],
  slack: [form("xox", /\bxox[abeprs]-[\w-]{16}[\w-]*/g)],
  stripe: [form("k_", /\b[rs]k_(?:live|test)_\w{16}\w*/g)],
  "url-password": [form("", /:\/\/[^\s:/@"]{0,128}:([^\s/@"]{1,256})(?=@)/g)],
} as const satisfies Record<string, readonly Needle[]>;

export type PatternName = keyof typeof PATTERNS;

export const PATTERN_NAMES = Object.keys(PATTERNS) as PatternName[];
