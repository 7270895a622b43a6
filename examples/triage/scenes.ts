export interface Scene {
  readonly title: string;
  readonly tool: string;
  readonly args: Record<string, string>;
  /** A key of FAULTS. */
  readonly fault?: string;
  /** Text that the guarded answer has to hold. */
  readonly expected: string;
}

const outcome = (name: string): string => `"outcome":"${name}"`;
const rejected = (kind: string): string =>
  `{"outcome":"INDETERMINATE","findings":[{"kind":"${kind}","severity":"HIGH"}],"actions":[]}`;

const server = (hostname: string) => ({ tool: "triage_server", args: { hostname } });
const timeline = (frm: string, to: string) => ({
  tool: "investigate_timeline",
  args: { hostname: "server-01", frm, to },
});
const faulty = (fault: string, kind: string): Scene => ({
  title: `Fault: ${fault}`,
  ...server("server-01"),
  fault,
  expected: rejected(kind),
});

export const SCENES: readonly Scene[] = [
  { title: "The fleet", tool: "fleet_health", args: {}, expected: outcome("CRITICAL") },
  { title: "A server in trouble", ...server("server-01"), expected: outcome("CRITICAL") },
  { title: "A silent server", ...server("server-02"), expected: outcome("OFFLINE") },
  { title: "A healthy server", ...server("server-03"), expected: outcome("HEALTHY") },
  { title: "A quiet hour", ...timeline("2026-01-15T02:00:00Z", "2026-01-15T03:00:00Z"), expected: outcome("NO_DATA") },
  {
    title: "Fault: a range that runs backwards",
    ...timeline("2026-01-15T12:00:00Z", "2026-01-15T11:00:00Z"),
    expected: rejected("INVALID_REQUEST"),
  },
  {
    title: "Fault: a day with no records",
    ...timeline("2025-06-01T00:00:00Z", "2025-06-02T00:00:00Z"),
    expected: rejected("OUT_OF_COVERAGE"),
  },
  faulty("crash", "PROVIDER_UNAVAILABLE"),
  faulty("another request's answer", "SCHEMA_REQUEST_MISMATCH"),
  faulty("no hosts", "REQUIRED_EVIDENCE_MISSING"),
  faulty("stale", "REQUIRED_EVIDENCE_DEFECTIVE"),
  faulty("a row from yesterday", "TEMPORAL_WINDOW_MISMATCH"),
  faulty("another host's row", "HOST_SCOPE_MISMATCH"),
  faulty("an unknown level", "INVALID_EVIDENCE_PAYLOAD"),
  faulty("every row twice", "DUPLICATE_ORDER_CAP_VIOLATION"),
];
