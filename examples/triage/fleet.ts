/** A day in the life of three made-up servers, in an in-memory SQLite database. */
import { DatabaseSync } from "@photostructure/sqlite";

export const PROFILES = ["INCIDENT", "CLEAR"] as const;
export type Profile = (typeof PROFILES)[number];

/** The simulation's clock stands still here, so that every answer can be repeated. */
export const NOW = "2026-01-15T12:00:00Z";
const START = "2026-01-14T12:00:00Z";
const MINUTE = 60_000;

export interface Host {
  hostname: string;
  gpus: number;
  last_seen: string | null;
}

export interface Row {
  id: number;
  at: string;
  hostname: string;
  source: string;
  level: string;
}

export function instant(time: number): string {
  return new Date(time).toISOString().replace(".000Z", "Z");
}

export class Fleet {
  readonly #database = new DatabaseSync(":memory:");

  constructor(profile: Profile) {
    this.#database.exec(`
      create table hosts (hostname text primary key, gpus integer);
      create table heartbeats (hostname text, at text, primary key (hostname, at));
      create table events (id integer primary key, at text, hostname text, source text, level text);
      insert into hosts values ('server-01', 4), ('server-02', 2), ('server-03', 0);
      insert into events values (1, '2026-01-15T11:10:00Z', 'server-01', 'storage', 'info')`);
    const beat = this.#database.prepare("insert into heartbeats select hostname, ? from hosts");
    for (let time = Date.parse(START); time <= Date.parse(NOW); time += 5 * MINUTE) beat.run(instant(time));
    if (profile === "CLEAR") return;
    this.#database.exec(`
      delete from heartbeats where hostname = 'server-02' and at > '2026-01-15T10:30:00Z';
      insert into events values
        (2, '2026-01-15T11:32:00Z', 'server-01', 'storage', 'critical'),
        (3, '2026-01-15T11:41:00Z', 'server-01', 'gpu', 'violation')`);
  }

  /** As they stood at that time. With no hostname, all of them. */
  hosts(hostname: string | null, at: string): Host[] {
    const sql = `
      select hostname, gpus, (select max(at) from heartbeats b where b.hostname = h.hostname and at <= $at) as last_seen
      from hosts h where $hostname is null or hostname = $hostname order by hostname`;
    return this.#database.prepare(sql).all({ $hostname: hostname, $at: at }) as Host[];
  }

  /** In the half-open range `[from, to)`. */
  events(hostname: string | null, from: string, to: string): Row[] {
    const sql =
      "select * from events where ($hostname is null or hostname = $hostname) and at >= $from and at < $to order by at";
    return this.#database.prepare(sql).all({ $hostname: hostname, $from: from, $to: to }) as Row[];
  }
}
