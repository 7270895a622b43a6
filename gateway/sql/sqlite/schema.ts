/** A SQLite database's tables and views, as the engine describes them. */
import type { DatabaseSyncInstance } from "@photostructure/sqlite";
import type { ForeignKey, TableSchema } from "../engine.ts";
import { fold } from "./statement.ts";

export interface Column {
  readonly name: string;
  readonly type: string;
  readonly nullable: boolean;
  readonly generated: boolean;
  /** Its place in the primary key from 1, or 0. */
  readonly pk: number;
}

export interface Table {
  readonly schema: "main";
  readonly name: string;
  readonly type: "table" | "view" | "virtual";
  readonly definition: string;
  readonly columns: readonly Column[];
}

/** A table that may be read, and the columns of it that may not. */
export interface Visible {
  readonly table: Table;
  readonly hidden: ReadonlySet<string>;
}

const TABLES = `
  SELECT list.name, list.type, entry.sql AS definition
  FROM pragma_table_list AS list JOIN sqlite_schema AS entry ON entry.name = list.name AND entry.type <> 'trigger'
  WHERE list.schema = 'main' AND list.type <> 'shadow' AND list.name NOT LIKE 'sqlite!_%' ESCAPE '!'
  ORDER BY list.name`;

type ColumnRow = { name: string; type: string; notnull: number; pk: number; hidden: number };
type KeyRow = { id: number; table: string; from: string; to: string | null };

export function readTables(db: DatabaseSyncInstance): Table[] {
  const columnsOf = db.prepare("SELECT * FROM pragma_table_xinfo(?) WHERE hidden <> 1");
  return (db.prepare(TABLES).all() as Omit<Table, "schema" | "columns">[]).flatMap((table) => {
    try {
      const columns = (columnsOf.all(table.name) as ColumnRow[]).map(({ name, type, notnull, pk, hidden }) => {
        return { name, type, nullable: notnull === 0, generated: hidden !== 0, pk };
      });
      return [{ ...table, schema: "main", columns }];
    } catch {
      // A broken view, or a virtual table whose module is not built in.
      return [];
    }
  });
}

/** `visible` is by folded name. A key is shown only if all that it names may be read. */
export function describe(db: DatabaseSyncInstance, visible: ReadonlyMap<string, Visible>): TableSchema[] {
  const keysOf = db.prepare('SELECT id, "table", "from", "to" FROM pragma_foreign_key_list(?) ORDER BY id, seq');
  return [...visible.values()].map((own) => {
    const rows = keysOf.all(own.table.name) as KeyRow[];
    const foreignKeys = [...new Set(rows.map(({ id }) => id))].flatMap((id): ForeignKey[] => {
      const parts = rows.filter((row) => row.id === id);
      const target = visible.get(fold(parts[0]?.table ?? ""));
      if (!target) return [];
      const columns = parts.map(({ from }) => from);
      const references = parts.map(({ to }, at) => to ?? primaryKey(target.table)[at] ?? "rowid");
      return shows(own, columns) && shows(target, references)
        ? [{ columns, table: target.table.name, references }]
        : [];
    });
    return {
      name: own.table.name,
      kind: own.table.type === "view" ? "view" : "table",
      columns: own.table.columns
        .filter(({ name }) => !own.hidden.has(name))
        .map(({ name, type, nullable }) => ({ name, type, nullable })),
      primary_key: shows(own, primaryKey(own.table)) ? primaryKey(own.table) : [],
      foreign_keys: foreignKeys,
    };
  });
}

function primaryKey({ columns }: Table): string[] {
  const parts = columns.filter(({ pk }) => pk > 0);
  return parts.sort((a, b) => a.pk - b.pk).map(({ name }) => name);
}

function shows({ hidden }: Visible, columns: readonly string[]): boolean {
  return ![...hidden].some((name) => columns.map(fold).includes(fold(name)));
}
