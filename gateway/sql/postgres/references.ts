/**
 * Which tables a statement reads, and which of its expressions could read each. A subquery can pass on only what was
 * read inside it, so just the tables themselves need following. In doubt, an expression counts against every table
 * that it could mean.
 */
import type { JoinExpr, Node, RangeVar, SelectStmt } from "libpg-query";
import { noSuchColumn, reachesHiddenColumn } from "../refusal.ts";
import { partsOf } from "./statement.ts";

/** One mention of a table or view. */
export interface Source {
  readonly schema: string | undefined;
  readonly name: string;
  /** What qualifies its columns. */
  readonly alias: string;
}

export interface Columns {
  readonly all: ReadonlySet<string>;
  readonly hidden: ReadonlySet<string>;
}

interface Scope {
  readonly commonTables: ReadonlySet<string>;
  /** Those of this query, which are what its `*` covers. */
  readonly own: readonly Source[];
  readonly outer: readonly Source[];
}

export class References {
  readonly sources: Source[] = [];
  readonly #columns: { readonly parts: readonly (string | undefined)[]; readonly scope: Scope }[] = [];
  readonly #joinedOn: { readonly name: string; readonly sources: readonly Source[] }[] = [];
  /** Sources whose columns are used or renamed with no need to name them. */
  readonly #wholly: Source[] = [];

  constructor(select: SelectStmt) {
    this.#select(select, { commonTables: new Set(), own: [], outer: [] });
  }

  /** Throws a Refusal if any expression could read a hidden column. */
  check(columnsOf: (source: Source) => Columns): void {
    const checkWhole = (source: Source): void => {
      if (columnsOf(source).hidden.size > 0) throw reachesHiddenColumn(source.name);
    };
    for (const { name, sources } of this.#joinedOn) {
      if (sources.some((source) => columnsOf(source).hidden.has(name))) throw noSuchColumn(name);
    }
    for (const { parts, scope } of this.#columns) {
      const [name, qualifier] = parts.toReversed();
      const isBareStar = name === undefined && qualifier === undefined;
      for (const source of isBareStar ? scope.own : [...scope.own, ...scope.outer]) {
        const { all, hidden } = columnsOf(source);
        if (hidden.size === 0 || (qualifier !== undefined && qualifier !== source.alias)) continue;
        if (name === undefined) throw reachesHiddenColumn(source.name);
        // `t.f` that is no column is f(t), and a bare `t` that is no column is the whole row.
        if (hidden.has(name) || (qualifier !== undefined && !all.has(name))) throw noSuchColumn(parts.join("."));
        if (name === source.alias && !all.has(name)) checkWhole(source);
      }
    }
    this.#wholly.forEach(checkWhole);
  }

  #select({ withClause, fromClause = [], larg, rarg, ...rest }: SelectStmt, around: Scope): void {
    const outer = [...around.own, ...around.outer];
    const queries = (withClause?.ctes ?? []).flatMap((node) => ("CommonTableExpr" in node ? node.CommonTableExpr : []));
    const names = queries.map(({ ctename }) => ctename ?? "");
    const seeing = (visible: readonly string[]): Scope => {
      return { commonTables: new Set([...around.commonTables, ...visible]), own: [], outer };
    };
    // Without RECURSIVE, a name that is defined later, or here, still means the table.
    queries.forEach((query, at) => this.#walk(query, seeing(withClause?.recursive ? names : names.slice(0, at))));
    const own: Source[] = [];
    const scope = { ...seeing(names), own };
    for (const side of [larg, rarg]) if (side) this.#select(side, scope);
    for (const item of fromClause) this.#from(item, scope, own);
    this.#walk(rest, scope);
  }

  #from(item: Node, scope: Scope, own: Source[]): void {
    if ("RangeVar" in item) return this.#table(item.RangeVar, scope, own);
    if ("JoinExpr" in item) return this.#join(item.JoinExpr, scope, own);
    if ("RangeTableSample" in item) {
      const { relation, ...rest } = item.RangeTableSample;
      if (relation) this.#from(relation, scope, own);
      return this.#walk(rest, scope);
    }
    const seesSiblings = !("RangeSubselect" in item) || item.RangeSubselect.lateral;
    this.#walk(item, seesSiblings ? { ...scope, own: [...own] } : { ...scope, own: [] });
  }

  #table({ schemaname: schema, relname: name = "", alias }: RangeVar, scope: Scope, own: Source[]): void {
    if (schema === undefined && scope.commonTables.has(name)) return;
    const source = { schema, name, alias: alias?.aliasname ?? name };
    this.sources.push(source);
    own.push(source);
    if (alias?.colnames) this.#wholly.push(source);
  }

  #join({ larg, rarg, quals, usingClause, isNatural, alias }: JoinExpr, scope: Scope, own: Source[]): void {
    const first = own.length;
    for (const side of [larg, rarg]) if (side) this.#from(side, scope, own);
    const sources = own.slice(first);
    for (const name of partsOf(usingClause)) this.#joinedOn.push({ name: name ?? "", sources });
    if (isNatural || alias) this.#wholly.push(...sources);
    this.#walk(quals, scope);
  }

  #walk(value: unknown, scope: Scope): void {
    if (typeof value !== "object" || value === null) return;
    const node = value as Node;
    if ("SelectStmt" in node) this.#select(node.SelectStmt, scope);
    else if ("ColumnRef" in node) this.#columns.push({ parts: partsOf(node.ColumnRef.fields), scope });
    else for (const member of Object.values(value)) this.#walk(member, scope);
  }
}
