/** A PostgreSQL database's tables and views, read within one call's transaction, under the allow and deny lists. */
import type { Access, TableName } from "../access.ts";
import type { Inspection, TableSchema } from "../engine.ts";
import { noSuchTable, Refusal } from "../refusal.ts";
import { checkCallable } from "./callable.ts";
import { References, type Columns, type Source } from "./references.ts";
import type { Session } from "./session.ts";
import { readStatement, type Statement } from "./statement.ts";

interface Row extends TableName {
  readonly oid: number;
  readonly is_view: boolean;
  readonly on_path: boolean;
  readonly readable: boolean;
  readonly columns: readonly { name: string; type: string; nullable: boolean; generated: boolean }[];
  /** The tables that it inherits from or is a partition of, and the other way round. They share its rows. */
  readonly kin: readonly TableName[];
}

interface Relation extends Row, Columns {}

interface Key {
  readonly oid: number;
  /** 0 for a primary key. */
  readonly target: number;
  readonly columns: string[];
  readonly references: string[];
}

const RELATIONS = `
  SELECT c.oid, n.nspname AS schema, c.relname AS name, c.relkind IN ('v', 'm') AS is_view,
    pg_catalog.pg_table_is_visible(c.oid) AS on_path,
    pg_catalog.has_schema_privilege(n.oid, 'USAGE') AND pg_catalog.has_any_column_privilege(c.oid, 'SELECT') AS readable,
    (SELECT coalesce(pg_catalog.json_agg(pg_catalog.json_build_object(
        'name', a.attname, 'type', pg_catalog.format_type(a.atttypid, a.atttypmod),
        'nullable', NOT a.attnotnull, 'generated', a.attgenerated <> '') ORDER BY a.attnum), '[]')
      FROM pg_catalog.pg_attribute a WHERE a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped) AS columns,
    (WITH RECURSIVE
        above (oid) AS (SELECT c.oid UNION SELECT inhparent FROM pg_catalog.pg_inherits, above WHERE inhrelid = above.oid),
        below (oid) AS (SELECT c.oid UNION SELECT inhrelid FROM pg_catalog.pg_inherits, below WHERE inhparent = below.oid)
      SELECT pg_catalog.json_agg(pg_catalog.json_build_object('schema', kn.nspname, 'name', k.relname))
      FROM (TABLE above UNION TABLE below) kin
      JOIN pg_catalog.pg_class k ON k.oid = kin.oid JOIN pg_catalog.pg_namespace kn ON kn.oid = k.relnamespace) AS kin
  FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
  WHERE c.relkind IN ('r', 'p', 'f', 'v', 'm') AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'
    AND ($1::pg_catalog.name[] IS NULL OR c.relname = ANY ($1))
  ORDER BY 2, 3`;

const namesAt = (table: string, numbers: string) => `ARRAY(
  SELECT a.attname::pg_catalog.text FROM pg_catalog.unnest(${numbers}) WITH ORDINALITY AS part (number, place)
  JOIN pg_catalog.pg_attribute a ON a.attrelid = ${table} AND a.attnum = part.number ORDER BY part.place)`;

const KEYS = `
  SELECT conrelid AS oid, confrelid AS target, ${namesAt("conrelid", "conkey")} AS columns,
    ${namesAt("confrelid", "confkey")} AS "references"
  FROM pg_catalog.pg_constraint WHERE contype IN ('p', 'f') ORDER BY conname`;

export class Catalog {
  readonly #session: Session;
  readonly #access: Access;
  /** By bare name. */
  readonly #relations = new Map<string, Relation[]>();
  readonly #sealed = new Map<number, boolean>();

  constructor(session: Session, access: Access) {
    this.#session = session;
    this.#access = access;
  }

  /** The hidden columns of each table that a check has looked at. */
  get hiddenColumns(): string[] {
    return [...this.#relations.values()].flat().flatMap(({ hidden }) => [...hidden]);
  }

  /** Throws a Refusal unless the statement keeps to what may be called and read. */
  check(statement: Statement): Promise<void> {
    return this.#check(statement, (relation) => this.#isVisible(relation));
  }

  async inspect(): Promise<Inspection> {
    const all = await this.#load(undefined);
    const visible = new Map<number, Relation>();
    for (const relation of all) if (await this.#isVisible(relation)) visible.set(relation.oid, relation);
    const keys = await this.#session.query<Key>(KEYS);
    const tables = [...visible.values()].map((relation) => describe(relation, keys, visible));
    return { tables, unmatched: this.#access.unmatched(all) };
  }

  async #check({ select, names }: Statement, mayRead: (relation: Relation) => Promise<boolean>): Promise<void> {
    await checkCallable(this.#session, names);
    const references = new References(select);
    const unread = references.sources.map(({ name }) => name).filter((name) => !this.#relations.has(name));
    if (unread.length > 0) await this.#load(unread);
    for (const source of references.sources) if (!(await mayRead(this.#find(source)))) throw missing(source);
    references.check((source) => this.#find(source));
  }

  #find(source: Source): Relation {
    const isMeant = ({ schema, on_path }: Row) => (source.schema === undefined ? on_path : source.schema === schema);
    const relation = this.#relations.get(source.name)?.find(isMeant);
    if (!relation) throw missing(source);
    return relation;
  }

  async #load(names: readonly string[] | undefined): Promise<Relation[]> {
    const rows = await this.#session.query<Row>(RELATIONS, [names ?? null]);
    return rows.map((row) => {
      const all = new Set(row.columns.map(({ name }) => name));
      const relation = { ...row, all, hidden: this.#access.hiddenColumns(row.kin, row.columns) };
      this.#relations.set(row.name, [...(this.#relations.get(row.name) ?? []), relation]);
      return relation;
    });
  }

  async #isVisible(relation: Relation): Promise<boolean> {
    return relation.readable && this.#access.lists(relation) && !(await this.#seals(relation));
  }

  /** Whether it is denied, or is a view that could read something denied or hidden, at any depth. */
  async #seals(relation: Relation): Promise<boolean> {
    if (!this.#access.restricts) return false;
    const known = this.#sealed.get(relation.oid);
    if (known !== undefined) return known;
    // Until the answer is in, so that a view that reads itself is sealed.
    this.#sealed.set(relation.oid, true);
    const isDenied = relation.kin.some((table) => this.#access.denies(table));
    const sealed = isDenied || (relation.is_view && (await this.#leaks(relation)));
    this.#sealed.set(relation.oid, sealed);
    return sealed;
  }

  /** The view's text is checked as a statement is. pg_depend would miss a whole-row reference, and any function's reads. */
  async #leaks({ oid }: Relation): Promise<boolean> {
    const query = "SELECT pg_catalog.pg_get_viewdef($1::pg_catalog.oid) AS body";
    const [view] = await this.#session.query<{ body: string | null }>(query, [oid]);
    try {
      await this.#check(readStatement(view?.body ?? ""), async (source) => !(await this.#seals(source)));
      return false;
    } catch (error) {
      if (error instanceof Refusal && error.code !== "deadline_exceeded") return true;
      throw error;
    }
  }
}

function missing({ schema, name }: Source): Refusal {
  return noSuchTable(schema === undefined ? name : `${schema}.${name}`);
}

/** A key is shown only if all that it names may be read. */
function describe(relation: Relation, keys: readonly Key[], visible: ReadonlyMap<number, Relation>): TableSchema {
  const shows = ({ hidden }: Relation, columns: readonly string[]) => !columns.some((name) => hidden.has(name));
  const own = keys.filter(({ oid, columns }) => oid === relation.oid && shows(relation, columns));
  return {
    schema: relation.schema,
    name: relation.name,
    kind: relation.is_view ? "view" : "table",
    columns: relation.columns
      .filter(({ name }) => !relation.hidden.has(name))
      .map(({ name, type, nullable }) => ({ name, type, nullable })),
    primary_key: own.find(({ target }) => target === 0)?.columns ?? [],
    foreign_keys: own.flatMap(({ target, columns, references }) => {
      const table = visible.get(target);
      return table && shows(table, references)
        ? [{ columns, schema: table.schema, table: table.name, references }]
        : [];
    }),
  };
}
