# Running replicas apply a change to this map without a restart. A key cannot hold a slash, so gateway.yaml gives each
# key its path. Add a new team's file there too.
apiVersion: v1
kind: ConfigMap
metadata:
  name: gateway-config
data:
  servers.json: |
    { "servers": { "community": { "builtin": "community" } } }
  policy.json: |
    { "mcp::call": [] }
  team-backend.json: |
    { "mcp::call": [{ "match": { "server": "community" }, "action": "approve" }] }
