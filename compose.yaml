# Settings come from .env, for which .env.example is the pattern. docs/guides/deployment.md has the steps.
name: colony-gateway

x-program: &program
  build: .
  restart: unless-stopped
  read_only: true
  tmpfs: ['/tmp:exec,mode=1777']
  cap_drop: [ALL]
  security_opt: ['no-new-privileges:true']
  # Calls under way get limits.drainTimeout, 20s by default, and then the servers are ended.
  stop_grace_period: 30s
  depends_on:
    postgres: { condition: service_healthy, required: false }

services:
  gateway:
    <<: *program
    # For a proxy on this machine, which adds TLS. Port 9300 of the host is left to the mcp service.
    ports: ['${GATEWAY_ADDRESS:-127.0.0.1}:${GATEWAY_PORT:-9301}:9300']
    env_file: [{ path: .env, required: false }]
    environment:
      GATEWAY_DATABASE_URL: ${GATEWAY_DATABASE_URL:-${POSTGRES_PASSWORD:+postgresql://gateway:${POSTGRES_PASSWORD}@postgres/gateway}}
      # In .env these belong to the mcp service, whose token must not open the gateway.
      MCP_AUTH_TOKEN: ''
      MCP_HOST: 0.0.0.0
      MCP_PORT: 9300
      MCP_PATH: /mcp
    volumes:
      - gateway:/data
      # npm's cache.
      - packages:/home/node

  postgres:
    profiles: [postgres]
    image: postgres:17-bookworm
    restart: unless-stopped
    environment:
      POSTGRES_USER: gateway
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-}
    volumes: ['postgres:/var/lib/postgresql/data']
    healthcheck:
      # Over TCP, since the socket already answers while the database is being made.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, gateway]
      interval: 5s
      start_period: 30s

  # Colony's tools alone, for everyone who has MCP_AUTH_TOKEN, with no policy or audit.
  mcp:
    <<: *program
    profiles: [mcp]
    command: [colony, mcp]
    ports: ['${MCP_HOST:-0.0.0.0}:${MCP_PORT:-9300}:9300']
    environment:
      MCP_TRANSPORT: http
      MCP_AUTH_TOKEN: ${MCP_AUTH_TOKEN:-}
      MCP_PATH: ${MCP_PATH:-/mcp}
      MCP_CONFIG_PATH: ${MCP_CONFIG_PATH:-}
      MCP_LOG_LEVEL: ${MCP_LOG_LEVEL:-info}
      DATABASE_URL: ${DATABASE_URL:-${POSTGRES_PASSWORD:+postgresql://gateway:${POSTGRES_PASSWORD}@postgres/gateway}}
      GITHUB_TOKEN: ${GITHUB_TOKEN:-}
    volumes: ['colony:/data']
    healthcheck:
      # It has no open route, so a refusal is the sign of life.
      test:
        - CMD
        - node
        - -e
        - fetch('http://127.0.0.1:' + process.env.MCP_PORT).then((answer) => process.exit(+(answer.status !== 401)), () => process.exit(1))

volumes:
  gateway:
  packages:
  postgres:
  colony:
