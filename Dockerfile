ARG NODE_IMAGE=node:24-bookworm-slim

# What the program loads at run time. The compiler is for platforms on which better-sqlite3 has no binary to download.
FROM ${NODE_IMAGE} AS dependencies
RUN apt-get update \
 && apt-get install --yes --no-install-recommends ca-certificates g++ make python3 \
 && rm -rf /var/lib/apt/lists/*
WORKDIR /app
COPY package.json package-lock.json ./
RUN npm ci --omit=dev --ignore-scripts \
 && npm run install --prefix node_modules/better-sqlite3 \
 && find node_modules/better-sqlite3/build node_modules/better-sqlite3/deps -type f ! -name better_sqlite3.node -delete

FROM ${NODE_IMAGE} AS build
WORKDIR /app
COPY package.json package-lock.json ./
RUN npm ci --include=dev --ignore-scripts
COPY . .
RUN node scripts/build.js

FROM ${NODE_IMAGE}
RUN apt-get update \
 && apt-get install --yes --no-install-recommends ca-certificates git sqlite3 tini \
 && rm -rf /var/lib/apt/lists/*
COPY --from=dependencies /app/node_modules /app/node_modules
COPY --from=build /app/package.json /app/LICENSE /app/
COPY --from=build /app/schemas /app/schemas
COPY --from=build /app/dist /app/dist
RUN ln -s /app/dist/gateway.js /usr/local/bin/gateway \
 && ln -s /app/dist/colony.js /usr/local/bin/colony \
 && install -d -o 1000 -g 1000 -m 0700 /data

ENV HOME=/home/node GATEWAY_HOME=/data GATEWAY_KEY_STORE=file MCP_HOST=0.0.0.0 MCP_PORT=9300
# The base image's `node`, by number so that Kubernetes can tell that it is not root.
USER 1000:1000
# A user's home is never taken for a workspace.
WORKDIR /home/node
VOLUME /data
EXPOSE 9300

# Not /readyz: a gateway whose database is away recovers alone, and restarting it would only end its calls.
HEALTHCHECK --interval=15s --timeout=5s --start-period=30s \
  CMD ["node", "-e", "fetch('http://127.0.0.1:' + process.env.MCP_PORT + '/healthz').then((answer) => process.exit(answer.ok ? 0 : 1), () => process.exit(1))"]

# Servers leave orphans, which only an init collects.
ENTRYPOINT ["tini", "--"]
CMD ["gateway", "serve"]
