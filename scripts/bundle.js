/** Bundles the commands, so that a start reads few files and an install needs few packages. No name is shortened. */
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import { build } from "esbuild";
import { describePackages } from "./licences.js";
import { builtPath, ENTRY_POINTS, JOBS, ROOT } from "./places.js";

/**
 * The first two find native code or WebAssembly beside themselves. The next two stay open to a patch by `--import`. The last
 * evaluates a long condition more slowly when it is bundled.
 */
const EXTERNAL = ["@photostructure/sqlite", "libpg-query", "pg", "ipaddr.js", "@marcbachmann/cel-js"];

const SHARED = { absWorkingDir: ROOT, bundle: true, metafile: true, logLevel: "warning" };
const FOR_NODE = {
  ...SHARED,
  platform: "node",
  target: "node20",
  mainFields: ["module", "main"],
  // Or else each literal with a \p would become a `new RegExp`, made anew wherever it is reached.
  supported: { "regexp-unicode-property-escapes": true },
};

/** Bundling moves a module's code to a chunk, and may rename a job. This hides both from the module. */
const keepPlaces = {
  name: "keep-places",
  setup(bundler) {
    bundler.onLoad({ filter: /\.tsx?$/ }, ({ path }) => {
      const text = readFileSync(path, "utf8");
      const place = builtPath(relative(ROOT, path).replaceAll("\\", "/"));
      const lines = [
        text.replaceAll("import.meta.url", `new URL("${place}", PACKAGE_URL).href`),
        ...[...text.matchAll(JOBS)].map(([, job]) => `Object.defineProperty(${job}, "name", { value: "${job}" });`),
        `import { PACKAGE_URL } from ${JSON.stringify(join(ROOT, "scripts/package-url.js"))};`,
      ];
      return text.includes("import.meta.url") ? { contents: lines.join("\n"), loader: "default" } : undefined;
    });
  },
};

/** Code that nothing calls, but that every start would parse. Each is a path, and what stands in for that module. */
const UNUSED = [
  [/zod[\\/]v4[\\/]locales[\\/]index\.js$/, 'export { default as en } from "./en.js";'],
  [/@fastify[\\/](ajv|fast-json-stringify)-compiler[\\/]index\.js$/, 'throw new Error("not in the bundle");'],
  [/light-my-request[\\/]index\.js$/, 'throw new Error("not in the bundle");'],
];

const leaveOutUnused = {
  name: "leave-out-unused",
  setup(bundler) {
    for (const [filter, contents] of UNUSED) bundler.onLoad({ filter }, () => ({ contents }));
  },
};

const commands = {
  ...FOR_NODE,
  entryPoints: ENTRY_POINTS.map((source) => ({ in: source, out: builtPath(source).replace(/\.js$/, "") })),
  outdir: ".",
  chunkNames: "dist/gateway/chunks/[name]-[hash]",
  format: "esm",
  splitting: true,
  external: EXTERNAL,
  plugins: [keepPlaces, leaveOutUnused],
  // For the CommonJS packages, which `require` Node's own modules.
  banner: { js: 'const require = process.getBuiltinModule("module").createRequire(import.meta.url);' },
};

/** It runs twice for each tool call, and one small CommonJS file starts soonest. It seldom needs these two packages. */
const hook = {
  ...FOR_NODE,
  entryPoints: ["gateway/cli/onceover-hook.ts"],
  outfile: "dist/gateway/cli/onceover-hook.cjs",
  external: ["toml-eslint-parser", "undici"],
  minifyWhitespace: true,
  minifySyntax: true,
};

const browser = {
  ...SHARED,
  entryPoints: ["console.ts", "verifier.ts", "console.css", "icon.svg"].map(
    (name) => `gateway/console/browser/${name}`,
  ),
  outdir: "dist/gateway/console/assets",
  loader: { ".svg": "copy" },
  format: "esm",
  target: "es2022",
  minify: true,
};

rmSync(join(ROOT, "dist/gateway"), { recursive: true, force: true });
const results = await Promise.all([commands, hook, browser].map((options) => build(options)));
const inputs = results
  .flatMap(({ metafile }) => Object.values(metafile.outputs))
  .flatMap((output) => Object.keys(output.inputs));
writeFileSync(join(ROOT, "dist/THIRD-PARTY.md"), describePackages(inputs.map((path) => join(ROOT, path))));
