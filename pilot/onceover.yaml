# The config of both gateways. docker-compose.yml sets the variables, and make-secrets.js writes the env file.
envFile: ${SECRETS_DIR}/onceover.env
listen: ${LISTEN}
publicUrl: ${PUBLIC_URL}
database: postgres://onceover:${DATABASE_PASSWORD}@${DATABASE_HOST}/onceover
dataDir: ${DATA_DIR}

agents:
  agent: { token: "${ONCEOVER_AGENT_TOKEN}" }
approvers:
  owner: { token: "${ONCEOVER_APPROVER_TOKEN}", admin: true }

mcpServers:
  outbox:
    url: ${OUTBOX_URL}
    trust: first-use
    attachCertificate: true

rules:
  - { name: reads, tools: [outbox/list_sent], action: allow }
default: approve
