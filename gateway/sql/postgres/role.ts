import type { Session } from "./session.ts";

/** A role counts with every role that it can become. */
const PRIVILEGES = `
  WITH mine AS (SELECT * FROM pg_catalog.pg_roles WHERE pg_catalog.pg_has_role(session_user, oid, 'MEMBER'))
  SELECT 'is a superuser' AS what FROM mine WHERE rolsuper
  UNION SELECT 'can create roles' FROM mine WHERE rolcreaterole
  UNION SELECT 'can create databases' FROM mine WHERE rolcreatedb
  UNION SELECT 'can replicate' FROM mine WHERE rolreplication
  UNION SELECT 'bypasses row security' FROM mine WHERE rolbypassrls
  UNION SELECT 'is a member of ' || rolname FROM mine WHERE rolname IN ('pg_read_server_files', 'pg_write_server_files',
    'pg_execute_server_program', 'pg_signal_backend', 'pg_write_all_data')
  UNION SELECT 'can change tables' WHERE EXISTS (
    SELECT FROM mine, pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relkind IN ('r', 'p', 'f', 'v') AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'
      AND (c.relowner = mine.oid OR pg_catalog.has_table_privilege(mine.oid, c.oid, 'DELETE, TRUNCATE')
        OR pg_catalog.has_any_column_privilege(mine.oid, c.oid, 'INSERT, UPDATE')))
  ORDER BY 1`;

/** What the role can do beyond reading, each to follow "the role". */
export async function privilegesOf(session: Session): Promise<string[]> {
  const privileges = (await session.query<{ what: string }>(PRIVILEGES)).map(({ what }) => what);
  return privileges.includes("is a superuser") ? ["is a superuser"] : privileges;
}
