# One server, twice: as it is, and behind contracts. compare.ts sets the variables.
listen: 127.0.0.1:0
dataDir: ${TRIAGE_DIR}/data
agents:
  agent: { token: "${TRIAGE_TOKEN}" }
default: allow

mcpServers:
  thin: &server
    command: node
    args: [--import, tsx, server.ts]
    env:
      TRIAGE_ENVIRONMENT: demo
      TRIAGE_PROFILE: INCIDENT
      TRIAGE_FAULT_FILE: ${TRIAGE_DIR}/fault
    trust: first-use

  guarded:
    <<: *server
    contracts:
      triage_server: &point
        request: >-
          (tool == "fleet_health" || args.?hostname.orValue("").matches("^server-[0-9]{2}$"))
          && (!has(args.at) || args.at.matches("^[0-9]{4}-[01][0-9]-[0-3][0-9]T[0-2][0-9]:[0-5][0-9]:[0-5][0-9]Z$"))
        coverage: '!has(args.at) || (args.at >= "2026-01-14T13:00:00Z" && args.at <= "2026-01-15T12:00:00Z")'
        envelope: &envelope result.schema == "simulated-fleet/1" && result.tool == tool && result.profile == "INCIDENT"
        identity: >-
          result.request == args && result.evaluated_at == args.?at.orValue("2026-01-15T12:00:00Z")
          && result.hosts.all(host, host.hostname == args.?hostname.orValue(host.hostname))
        required: &required size(result.hosts) > 0 && result.hosts.all(host, host.last_seen != null)
        fresh: &fresh timestamp(result.collected_at) >= timestamp(result.evaluated_at) - duration("5m")
        rows: result.rows
        window: >-
          timestamp(row.at) >= timestamp(result.evaluated_at) - duration("1h")
          && timestamp(row.at) < timestamp(result.evaluated_at)
        scope: &scope result.hosts.exists(host, host.hostname == row.hostname)
        shape: &shape
          type: object
          properties:
            id: { type: integer }
            at: { type: string }
            hostname: { type: string, pattern: "^server-[0-9]{2}$" }
            source: { enum: [storage, gpu] }
            level: { enum: [info, critical, violation] }
          required: [id, at, hostname, source, level]
          additionalProperties: false
        unique: [id]
        orderBy: at
        cap: 500
        verdicts:
          lead:
            evaluated_at: result.evaluated_at
            simulation: &simulation '"This fleet is a simulation. Findings are observations, and name no cause."'
            evidence: >-
              {"heartbeat": "COMPLETE",
               "storage": result.rows.exists(r, r.source == "storage") ? "COMPLETE" : "EMPTY",
               "gpu": result.hosts.all(host, host.gpus == 0) ? "NOT_APPLICABLE"
                 : result.rows.exists(r, r.source == "gpu") ? "COMPLETE" : "EMPTY"}
          findings:
            - &storage
              kind: STORAGE_CRITICAL_ENTRY
              severity: CRITICAL
              each: result.rows
              when: row.source == "storage" && row.level == "critical"
              facts: { hostname: row.hostname, at: row.at }
              propose: Have someone read this server's storage log.
            - &gpu
              kind: VIOLATION_PERIOD
              severity: HIGH
              each: result.rows
              when: row.source == "gpu" && row.level == "violation"
              facts: { hostname: row.hostname, at: row.at, component: '"GPU"' }
              propose: Have someone check this server's GPU limits.
            - kind: SERVER_OFFLINE
              severity: HIGH
              each: result.hosts
              when: timestamp(row.last_seen) < timestamp(result.evaluated_at) - duration("15m")
              facts: { hostname: row.hostname, last_seen: timestamp(row.last_seen) }
              propose: Have someone check this server's power and network.
          outcomes:
            - { outcome: CRITICAL, when: 'findings.exists(f, f.severity == "CRITICAL")' }
            - { outcome: OFFLINE, when: 'size(findings.filter(f, f.kind == "SERVER_OFFLINE")) == size(result.hosts)' }
            - { outcome: DEGRADED, when: size(findings) > 0 }
            - { outcome: HEALTHY }

      fleet_health: *point

      investigate_timeline:
        request: >-
          args.?hostname.orValue("").matches("^server-[0-9]{2}$")
          && [args.?frm.orValue(""), args.?to.orValue("")].all(time,
            time.matches("^[0-9]{4}-[01][0-9]-[0-3][0-9]T[0-2][0-9]:[0-5][0-9]:[0-5][0-9]Z$"))
          && args.frm < args.to
        coverage: args.frm >= "2026-01-14T12:00:00Z" && args.to <= "2026-01-15T12:00:00Z"
        envelope: *envelope
        identity: result.request == args && result.hosts.all(host, host.hostname == args.hostname)
        required: *required
        fresh: *fresh
        rows: result.rows
        window: timestamp(row.at) >= timestamp(args.frm) && timestamp(row.at) < timestamp(args.to)
        scope: *scope
        shape: *shape
        unique: [id]
        orderBy: at
        cap: 500
        verdicts:
          lead:
            range: '"[" + args.frm + ", " + args.to + ")"'
            simulation: *simulation
            evidence: 'size(result.rows) > 0 ? "COMPLETE" : "EMPTY"'
            events: result.rows
          findings: [*storage, *gpu]
          outcomes:
            - { outcome: NO_DATA, when: size(result.rows) == 0 }
            - { outcome: CRITICAL, when: 'findings.exists(f, f.severity == "CRITICAL")' }
            - { outcome: DEGRADED, when: size(findings) > 0 }
            - { outcome: HEALTHY }
