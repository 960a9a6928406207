apiVersion: v1
kind: ServiceAccount
metadata:
  name: gateway
automountServiceAccountToken: false
---
# Point your ingress at this. It must not buffer responses, or repeat a POST.
apiVersion: v1
kind: Service
metadata:
  name: gateway
spec:
  selector: { app.kubernetes.io/name: colony-gateway }
  ports:
    - { name: http, port: 80, targetPort: http }
---
# Gives the address of each replica, for Prometheus.
apiVersion: v1
kind: Service
metadata:
  name: gateway-replicas
spec:
  clusterIP: None
  selector: { app.kubernetes.io/name: colony-gateway }
  ports:
    - { name: http, port: 9300, targetPort: http }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: gateway
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: colony-gateway }
---
# A StatefulSet, because each replica's home must outlive its pod. Audit rows wait there while Postgres is unreachable.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: gateway
spec:
  replicas: 2
  serviceName: gateway-replicas
  podManagementPolicy: Parallel
  selector:
    matchLabels: { app.kubernetes.io/name: colony-gateway }
  template:
    metadata:
      labels: { app.kubernetes.io/name: colony-gateway }
    spec:
      serviceAccountName: gateway
      # Otherwise Kubernetes sets variables such as MCP_PORT from the names of services.
      enableServiceLinks: false
      # 5 s for preStop, 20 s for limits.drainTimeout, and time to stop the servers.
      terminationGracePeriodSeconds: 40
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: colony-gateway }
      containers:
        - name: gateway
          image: colony-gateway
          args: [gateway, serve, --config, /etc/gateway/servers.json]
          ports:
            - { name: http, containerPort: 9300 }
          env:
            - { name: GATEWAY_HOME, value: /data/home }
            - { name: GATEWAY_PUBLIC_URL, value: 'https://mcp.example.com' }
            - { name: GATEWAY_TRUST_PROXY, value: '1' }
          envFrom:
            # GATEWAY_DATABASE_URL and GATEWAY_SECRET_KEY.
            - secretRef: { name: gateway }
          # Migrations run before the gateway listens, so a start may take minutes.
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 150
          # A replica that has lost Postgres reconnects by itself, so this probe does not depend on the database.
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 10
            timeoutSeconds: 5
          # All replicas fail this together when Postgres is down, while approved calls still work for
          # limits.storeGrace. So a replica stays in the service for that long: 5 minutes.
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 5
            timeoutSeconds: 4
            failureThreshold: 60
          lifecycle:
            # The gateway stops listening at TERM, so the ingress must first learn that the pod is leaving.
            preStop:
              exec: { command: [sleep, '5'] }
          resources:
            requests: { cpu: 250m, memory: 512Mi }
            # Local servers count towards this limit.
            limits: { memory: 2Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: data, mountPath: /data }
            # Mount the whole map. With subPath, a file is never updated.
            - { name: config, mountPath: /etc/gateway, readOnly: true }
            - { name: user-home, mountPath: /home/node }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - name: config
          configMap:
            name: gateway-config
            items:
              - { key: servers.json, path: servers.json }
              - { key: policy.json, path: policy.json }
              - { key: team-backend.json, path: teams/backend.json }
        - { name: user-home, emptyDir: {} }
        - { name: tmp, emptyDir: {} }
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 5Gi }
