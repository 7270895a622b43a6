# For each break in CHANGELOG.md, by its first words without markup: the tests that meet it and follow its upgrade step.
# Each is a file under test/, and words of the test's name. test/unit/changelog.test.ts holds the two files together.

# PostgreSQL and sign-on
sslmode and PGSSLMODE:
  - integration/store/sslmode.test.ts > a URL that asks for TLS
  - integration/store/sslmode.test.ts > verify-full checks by Node's roots
PGSSLROOTCERT:
  - integration/store/sslmode.test.ts > verify-full checks by Node's roots
With no sslmode:
  - integration/store/sslmode.test.ts > verify-full checks by Node's roots
A store behind a pooler:
  - integration/store/pgbouncer.test.ts > idle sessions is refused by name
  - integration/store/pgbouncer.test.ts > in session mode a gateway migrates
A program's own token:
  - system/sso/providers.test.ts > a program is let in, and is no person
  - system/sso/providers.test.ts > a person's agent is let in
  - system/sso/approvers.test.js > keeps the person named by %s from approving
sso.agents is refused:
  - unit/config/upgrade-steps.test.ts > beside Google, agents have tokens
From Google:
  - unit/config/upgrade-steps.test.ts > a private Google account

# Evidence
New certificates have version:
  - system/upgrade/steps.test.js > a certificate is compared by expectedCall
An outcome's result_digest:
  - system/upgrade/steps.test.js > a result's digest is recomputed with its salt
A certificate may have a fifth:
  - system/upgrade/steps.test.js > its leaf is made without its salts
"--call on a bundle":
  - system/evidence/blinding.test.js > verify-evidence takes a bundle's salts
  - system/evidence/blinding.test.js > counts every run of a call
A handoff's intent_digest:
  - system/own/handoff.test.js > expectedCall finds every run of a call
A passkey signs:
  - system/passkeys/gateway.test.ts > a challenge that is made from the plain digests
A guard refuses a copy:
  - system/guard/copies.test.js > a guard takes the certificate that the gateway sends
Authentic evidence about another call:
  - system/evidence/one-verdict.test.js > the command calls such evidence authentic
A proof file with added members:
  - system/evidence/one-verdict.test.js > nowhere once a member is added
evidence recover:
  - system/passkeys/gateway.test.ts > no passkey or console session outlives a recovery

# Rules and approvals
Argument names that differ:
  - system/policy/names.test.ts > is not sent names that differ only in case
  - system/policy/names.test.ts > under %j, %j with the schema
Once a condition has read:
  - system/policy/names.test.ts > with an undeclared argument waits
  - system/policy/names.test.ts > under %j, %j with the schema
For a local server, isUnder:
  - system/upgrade/steps.test.js > a path through a link is allowed
  - system/policy/links.test.ts > a link gets the verdict of the file
once keys:
  - system/upgrade/steps.test.js > business keys that differ only in case
A config that renames a budget's rule:
  - system/limits/budget-ids.test.js > is refused on a reload, until it says
approvals allow:
  - system/policy/links.test.ts > the command allows just the move that it shows
While a deny rule covers:
  - system/kernel/requests.test.js > that was denied is lifted by no outsider
A call that a rule allows spends:
  - system/upgrade/steps.test.js > a grant that an allowed call has spent
POST /approvals, an edit:
  - system/upgrade/steps.test.js > a request is opened only for arguments
A tool whose contract:
  - system/upgrade/steps.test.js > doctor names a misspelt contract
An approval's votes:
  - system/gateway/refused-config.test.js > an approver whose removal is refused
Approvers' names:
  - unit/config/upgrade-steps.test.ts > two approvers whose names differ
  - system/sdk/embedded.test.js > are not a quorum of two
Where any rule has approvers:
  - system/history/history.test.js > no route or page gives another team's arguments
  - system/history/history.test.js > a call that a rule let through keeps its exact text
  - system/history/history.test.js > only a reader of a call resolves
An agent is not listed tools:
  - system/sso/people.test.js > a group's agents are not listed what it is denied
No approver or group may be named:
  - unit/config/upgrade-steps.test.ts > an approver or a group that was named $user
Users under one agent name:
  - system/sso/shared-name.test.js > one's denial, with its note
  - system/sso/shared-name.test.js > each has their own idempotency keys
  - system/sso/shared-name.test.js > neither can read the other's certificates

# Resources and prompts
Under default:
  - system/upgrade/steps.test.js > a last rule for every resource
Reads and prompts count:
  - system/upgrade/steps.test.js > a read takes a tool's place in a rate limit
A rule's budget and record:
  - system/upgrade/steps.test.js > a read that shared a rule with a label
A prompt that embeds:
  - system/upgrade/steps.test.js > a prompt gives the resource that it embeds
No tool may be named:
  - system/upgrade/steps.test.js > a tool with a reserved name

# Servers, files and secrets
A stdio server with no sandbox:
  - system/sandbox/own-files.test.ts > is refused with %s among its args
  - system/sandbox/own-files.test.ts > may name it once it has a sandbox
  - system/sandbox/own-files.test.ts > a client's roots cannot turn
Checkpoints are also kept:
  - integration/log/copied-folder.test.ts > a second copy of a folder runs calls
A bare HTTP 401:
  - system/gateway/refused.test.js > a bare %i is REFUSED
  - "system/gateway/refused.test.js > a 429 under refusals: []"
Where a tenant has several servers:
  - system/upgrade/steps.test.js > a server's resume tool is found
A tool whose definition:
  - system/upgrade/steps.test.js > a tool that clients reject
A pinned server may show:
  - system/upgrade/upgrade.test.js > the lock file holds
With client_credentials:
  - integration/upstream/oauth.test.ts > the secret does not follow a server
A redacted result ends:
  - system/upgrade/steps.test.js > a redacted result reads as JSON
A call that carries:
  - system/secrets/gateway.test.ts > a call that carries the marker
Ordinary ${:
  - unit/config/upgrade-steps.test.ts > plain words are cut out
Requests follow HTTPS_PROXY:
  - system/network/proxy.test.js > servers and their OAuth are reached by a tunnel
  - unit/network.test.ts > NO_PROXY=%s exempts
  - unit/network.test.ts > nothing over its own variables
A child's stderr:
  - integration/upstream/children.test.ts > what a healthy child prints is not logged
  - integration/upstream/children.test.ts > at debug, a banner and a flood

# Running it
A gateway or embedded gate of 0.1.0:
  - system/upgrade/migration.test.js > leaves a gateway of 0.1.0 no way to start a call
  - system/upgrade/migration.test.js > shows its progress
  - system/upgrade/upgrade.test.js > a pinned server gets its granted call once
The arguments of allowed:
  - system/history/history.test.js > arguments go when their own retention ends
A call's span:
  - system/operations/traces.test.js > a call is a server span
A gateway sends traces:
  - 'unit/gateway/tracing.test.ts > OTEL_TRACES_EXPORTER: "none"'
/metrics has:
  - system/upgrade/steps.test.js > metrics are scraped as localhost
  - system/operations/pilot.test.js > no spelling of /metrics
A request may hold:
  - system/limits/admission.test.js > a call of millions of values
  - system/upgrade/steps.test.js > once limits.values is raised
  - system/upgrade/sql-steps.test.js > may come in a request of as many values
An agent may have 64 MiB:
  - system/upgrade/steps.test.js > once limits.inFlight is raised
  - system/limits/admission.test.js > an answer that does not fit in its batch
  - system/limits/large-answers.test.js > names its approval, which gives the result
Each MiB:
  - system/upgrade/steps.test.js > once limits.stall is raised
All rules together:
  - unit/config/upgrade-steps.test.ts > a condition passes the limit on work
Past 2,000 a second:
  - integration/upstream/flood.test.ts > has only so many messages passed on
A file's encoding:
  - unit/config/upgrade-steps.test.ts > UTF-16 that does not start with ASCII
The pilot mounts:
  - system/operations/pilot.test.js > a config that is replaced by renaming
An OAuth agent's stream:
  - system/sso/agents.test.js > a stream ends when its access token expires

# Commands, the console and webhooks
init does not write:
  - system/upgrade/steps.test.js > a script takes the approver's token
  - system/cli/approvals.test.js > envFile are enough
  - system/cli/sealed-token.test.ts > prints a sealed token for the env file
serve prints its first:
  - system/cli/sealed-token.test.ts > prints no way in
  - system/cli/sealed-token.test.ts > reviews the server, approves a call
  - system/upgrade/steps.test.js > a script takes the approver's token
init --from ~/.claude.json:
  - unit/cli/import.test.ts > keeps each project's servers apart
  - system/cli/setup.test.ts > shows the change, makes it with no token
init --from starts a server:
  - system/cli/setup.test.ts > no other starts beside the secrets
  - unit/cli/import.test.ts > $VAR counts in arguments
init --sandbox:
  - system/sandbox/commands.test.ts > init --sandbox starts a server to try it
A button that decides:
  - system/console/unseen.test.js > a click or a key that is held
  - system/console/browser.test.js > is approved from the keyboard
  - system/cli/watch.test.js > a key that was down before the call was shown
In approvals watch:
  - system/cli/watch.test.js > a key that was down before the call was shown
History and the overview:
  - system/upgrade/steps.test.js > an edited request is left out of history
  - system/history/history.test.js > an edit is one request
Webhooks with no events:
  - system/gateway/refused-config.test.js > an approver whose removal is refused
  - system/notify/chats.test.js > doctor tries each receiver
A webhook's 410:
  - system/upgrade/steps.test.js > a webhook's event is dropped after a 410
  - system/notify/chats.test.js > a lasting error is reported once

# SDK
Embedded approveMcpCall:
  - system/upgrade/steps.test.js > a listed approver with no groups votes
The unnamed host:
  - system/sdk/embedded.test.js > are not a quorum of two
  - system/sdk/embedded.test.js > is not someone other than dana
Once an embedded gate lists:
  - system/upgrade/steps.test.js > a listed approver with no groups votes
The type ExecutedDecision:
  - types/sdk.ts > anIntersectionAddsToADecision
Unknown options throw:
  - system/sdk/gate.test.js > an unknown key of a report or a resolution throws
  - unit/evidence/options.test.ts > throws for a misspelt option

# SQL
SQLite:
  - system/upgrade/sql-steps.test.js > takes its strings in single quotes
"PostgreSQL: pg_typeof":
  - system/upgrade/sql-steps.test.js > reads the names of types and tables as text
PostgreSQL before 17:
  - system/upgrade/sql-steps.test.js > uses jsonb_path_query_first
  - unit/sql/read-only.test.ts > an older PostgreSQL would take for a call
The schema onceover:
  - system/upgrade/sql-steps.test.js > reads the schema onceover through a view
