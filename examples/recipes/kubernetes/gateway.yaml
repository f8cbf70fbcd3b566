apiVersion: v1
kind: ConfigMap
metadata: { name: gateway }
data:
  gateway.json: |
    {
      "key": "/keys/gateway.key",
      "callers": [{ "key": "/keys/agent.pub" }],
      "allowedTools": "*",
      "host": "0.0.0.0",
      "replayStore": { "env": "REDIS_URL" },
      "drainMs": 30000
    }
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: gateway }
spec:
  replicas: 2
  selector: { matchLabels: { app: gateway } }
  template:
    metadata: { labels: { app: gateway } }
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 50
      containers:
        - name: gateway
          image: registry.example/mcp-gateway:1
          args: [gateway, --json, --config, /config/gateway.json, --, node, server.js]
          env: [{ name: REDIS_URL, valueFrom: { secretKeyRef: { name: gateway, key: redis-url } } }]
          ports: [{ name: http, containerPort: 8080 }]
          startupProbe: { httpGet: { path: /healthz, port: http }, periodSeconds: 2, failureThreshold: 30 }
          livenessProbe: { httpGet: { path: /healthz, port: http } }
          readinessProbe: { httpGet: { path: /readyz, port: http }, periodSeconds: 2 }
          # SIGTERM closes the port at once, so first let the Service stop sending here.
          lifecycle: { preStop: { exec: { command: [sleep, '5'] } } }
          securityContext:
            { runAsNonRoot: true, readOnlyRootFilesystem: true, allowPrivilegeEscalation: false }
          volumeMounts: [{ name: config, mountPath: /config }, { name: keys, mountPath: /keys }]
      volumes:
        - { name: config, configMap: { name: gateway } }
        - { name: keys, secret: { secretName: gateway } }
---
apiVersion: v1
kind: Service
metadata: { name: gateway }
spec:
  selector: { app: gateway }
  sessionAffinity: ClientIP
  ports: [{ port: 8080, targetPort: http }]
