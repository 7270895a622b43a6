/** The script, styles and icon, as `npm run build` bundled them. */
import { hash } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { extname } from "node:path";
import { Problem } from "../api/problem.ts";
import { page, type Page } from "./page.ts";

const FOLDER = new URL("assets/", import.meta.url);
const TYPES: Readonly<Record<string, string>> = {
  ".js": "text/javascript; charset=utf-8",
  ".css": "text/css; charset=utf-8",
  ".svg": "image/svg+xml",
};

let files: ReadonlyMap<string, { readonly body: Buffer; readonly version: string }> | undefined;

function assets(): NonNullable<typeof files> {
  return (files ??= new Map(
    readdirSync(FOLDER).map((name) => {
      const body = readFileSync(new URL(name, FOLDER));
      return [name, { body, version: hash("sha256", body, "hex").slice(0, 12) }];
    }),
  ));
}

export function assetLink(name: string): string {
  return `assets/${name}?v=${assets().get(name)?.version}`;
}

export const assetPages: readonly Page[] = [
  page({
    method: "GET",
    path: "/assets/:name",
    who: "anyone",
    handle({ id, here }) {
      const [asset, type] = [assets().get(id), TYPES[extname(id)]];
      if (!asset || !type) throw new Problem(404, "not_found", "there is no such file");
      // During an upgrade a replica may be asked for another version's file, and its own must not be kept as that.
      const caching = here === assetLink(id) ? "public, max-age=31536000, immutable" : "no-store";
      return { type, body: asset.body, headers: { "cache-control": caching } };
    },
  }),
];
