/** Asks the catalog whether a statement's names could run code that is not on the allow list. */
import { functionNotAllowed } from "../refusal.ts";
import { FUNCTIONS } from "./allowed.ts";
import type { Session } from "./session.ts";
import type { Names } from "./statement.ts";

/**
 * A function of an allowed name outside pg_catalog is accepted when an extension brought it, as citext brings its own
 * `max`, or when it is declared immutable.
 */
const FIRST_NOT_ALLOWED = `
  WITH untrusted AS NOT MATERIALIZED (
    SELECT p.oid, p.proname FROM pg_catalog.pg_proc p
    WHERE p.pronamespace <> 'pg_catalog'::pg_catalog.regnamespace AND p.provolatile <> 'i' AND NOT EXISTS (
      SELECT FROM pg_catalog.pg_depend d
      WHERE d.classid = 'pg_catalog.pg_proc'::pg_catalog.regclass AND d.objid = p.oid AND d.deptype = 'e'))
  SELECT 'this database''s own ' || proname || '()' AS what FROM untrusted
    WHERE proname = ANY ($1::pg_catalog.name[]) AND pg_catalog.pg_function_is_visible(oid)
  UNION ALL
  SELECT 'this database''s own operator ' || o.oprname FROM pg_catalog.pg_operator o JOIN untrusted u ON u.oid = o.oprcode
    WHERE o.oprname = ANY ($2::pg_catalog.name[]) AND pg_catalog.pg_operator_is_visible(o.oid)
  UNION ALL
  SELECT p.proname || '()' FROM pg_catalog.pg_proc p
    WHERE p.proname = ANY ($3::pg_catalog.name[]) AND p.pronargs > 0 AND p.pronargs - p.pronargdefaults <= 1
      AND pg_catalog.pg_function_is_visible(p.oid)
  UNION ALL
  SELECT 'a cast to ' || t.typname FROM pg_catalog.pg_type t
    WHERE t.typname = ANY ($3::pg_catalog.name[]) AND t.typtype NOT IN ('c', 'e') AND pg_catalog.pg_type_is_visible(t.oid)
  UNION ALL
  SELECT p.proname || '()' FROM pg_catalog.pg_proc p JOIN pg_catalog.pg_type t ON t.oid = p.proargtypes[0]
    WHERE p.proname = ANY ($4::pg_catalog.name[]) AND p.pronargs - p.pronargdefaults <= 1
      AND (t.typtype IN ('c', 'd', 'p') OR p.provariadic <> 0) AND pg_catalog.pg_function_is_visible(p.oid)
      AND NOT (p.proname = ANY ($5::pg_catalog.name[]) AND p.pronamespace = 'pg_catalog'::pg_catalog.regnamespace)
  UNION ALL
  SELECT 'a cast to ' || wanted.name
    FROM ROWS FROM (pg_catalog.unnest($6::pg_catalog.name[]), pg_catalog.unnest($7::pg_catalog.name[])) AS wanted (schema, name)
    WHERE NOT EXISTS (
      SELECT FROM pg_catalog.pg_type t JOIN pg_catalog.pg_namespace n ON n.oid = t.typnamespace
      WHERE t.typname = wanted.name AND t.typtype = 'e'
        AND coalesce(n.nspname = wanted.schema, pg_catalog.pg_type_is_visible(t.oid)))
  ORDER BY 1 LIMIT 1`;

export async function checkCallable(session: Session, names: Names): Promise<void> {
  const isAllowed = (name: string) => FUNCTIONS.has(name);
  const [valueFields, rowFields] = [[...names.valueFields], [...names.rowFields]];
  const [found] = await session.query<{ what: string }>(FIRST_NOT_ALLOWED, [
    [...names.functions, ...valueFields.filter(isAllowed)],
    [...names.operators],
    valueFields.filter((field) => !isAllowed(field)),
    rowFields,
    rowFields.filter(isAllowed),
    names.types.map(([schema]) => schema),
    names.types.map(([, name]) => name),
  ]);
  if (found) throw functionNotAllowed(found.what);
}
