/** From an id to a database. Nothing else that a caller sends ever becomes a path or a connection. */
import { readdir, realpath, stat } from "node:fs/promises";
import { isAbsolute, join, parse, relative, sep } from "node:path";
import { DATABASE_ID, type SqlSettings } from "../config/sql-schema.ts";
import type { Database, Dialect } from "./engine.ts";
import type { PostgresDatabase } from "./postgres/engine.ts";
import { cancelled, Refusal } from "./refusal.ts";
import { SqliteEngine } from "./sqlite/engine.ts";

export type Listed = { readonly id: string; readonly dialect: Dialect };

/** Of several files for one id, the first is meant. */
const EXTENSIONS = [".sqlite", ".sqlite3", ".db"];

export class Databases {
  readonly #settings: SqlSettings;
  readonly #urls: ReadonlyMap<string, string>;
  readonly #sqlite: SqliteEngine;
  readonly #postgres = new Map<string, PostgresDatabase>();
  #closed = false;

  constructor(settings: SqlSettings) {
    this.#settings = settings;
    this.#urls = new Map(Object.entries(settings.databases));
    this.#sqlite = new SqliteEngine(settings);
  }

  async list(): Promise<Listed[]> {
    const { root } = this.#settings;
    const files = root === undefined ? [] : await readdir(root).catch(() => []);
    const stems = files.map((file) => parse(file)).flatMap(({ name, ext }) => (EXTENSIONS.includes(ext) ? name : []));
    const listed: Listed[] = [];
    for (const id of [...new Set([...this.#urls.keys(), ...stems])].sort()) {
      if (this.#urls.has(id)) listed.push({ id, dialect: "postgresql" });
      else if (await this.#fileOf(id)) listed.push({ id, dialect: "sqlite" });
    }
    return listed;
  }

  async find(id: string): Promise<{ readonly dialect: Dialect; readonly database: Database }> {
    const postgres = await this.postgres(id);
    if (postgres) return { dialect: "postgresql", database: postgres };
    const file = await this.#fileOf(id);
    if (file === undefined) throw new Refusal("unknown_database", "no database has this id: see list_databases");
    return { dialect: "sqlite", database: this.#sqlite.database(file) };
  }

  async postgres(id: string): Promise<PostgresDatabase | undefined> {
    const url = this.#urls.get(id);
    if (url === undefined) return undefined;
    // The parser is loaded only where there is something to parse.
    const { PostgresDatabase } = await import("./postgres/engine.ts");
    if (this.#closed) throw cancelled();
    const database = this.#postgres.get(id) ?? new PostgresDatabase(url, this.#settings);
    this.#postgres.set(id, database);
    return database;
  }

  async close(): Promise<void> {
    if (this.#closed) return;
    this.#closed = true;
    this.#sqlite.close();
    await Promise.all([...this.#postgres.values()].map((database) => database.close()));
  }

  async #fileOf(id: string): Promise<string | undefined> {
    const { root } = this.#settings;
    if (root === undefined || !DATABASE_ID.test(id)) return undefined;
    for (const extension of EXTENSIONS) {
      try {
        const file = await realpath(join(root, id + extension));
        const inside = relative(await realpath(root), file);
        if (inside.split(sep)[0] !== ".." && !isAbsolute(inside) && (await stat(file)).isFile()) return file;
      } catch {
        // There is no such file.
      }
    }
    return undefined;
  }
}
