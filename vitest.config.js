import { relative } from "node:path";
import { fileURLToPath } from "node:url";
import { defineConfig } from "vitest/config";
import { builtPath } from "./scripts/places.js";
import { v8Flags } from "./test/support/process.js";

const here = (path) => new URL(path, import.meta.url);

/** The package's own names lead to the sources, so that a test of internals loads each module once. */
const alias = [
  { find: /^onceover$/, replacement: fileURLToPath(here("sdk/index.ts")) },
  { find: /^onceover\/(\w+)$/, replacement: `${fileURLToPath(here("sdk/"))}$1.ts` },
];

/** A module finds the migrations, and the script of a thread, from where the build puts it. */
const filesOfTheBuild = {
  name: "files-of-the-build",
  transform(code, id) {
    const path = relative(fileURLToPath(here(".")), id);
    if (!/^(sdk|gateway)\//.test(path) || !code.includes("import.meta.url")) return undefined;
    return code.replaceAll("import.meta.url", JSON.stringify(here(builtPath(path))));
  },
};

const layer = (name, more) => ({
  name,
  include: [`test/${name}/**/*.test.{js,ts}`],
  setupFiles: "test/support/file-setup.js",
  execArgv: v8Flags,
  testTimeout: 120_000,
  hookTimeout: 180_000,
  ...more,
});

export default defineConfig({
  test: {
    globalSetup: "test/support/global-setup.js",
    maxWorkers: 3,
    projects: [
      // Loading modules is most of this layer's time, so its files share them, and a run keeps what it has transformed.
      {
        test: layer("unit", {
          alias,
          isolate: false,
          experimental: { fsModuleCache: true },
          include: ["test/{unit,faults}/**/*.test.{js,ts}"],
        }),
      },
      { test: layer("integration", { alias }), plugins: [filesOfTheBuild] },
      // The built product runs as Node runs it for users, not through Vite's transform.
      { test: layer("system", { server: { deps: { external: [/\/dist\//] } } }), plugins: [filesOfTheBuild] },
    ],
  },
});
