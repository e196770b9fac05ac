{{- define "taskyard.task-store" }}
image: {{ quote .Values.images.services }}
serve: task-store
ports: [{name: grpc, containerPort: 7601}]
env:
  - {name: TASKYARD_LISTEN, value: "0.0.0.0:7601"}
  {{- include "taskyard.certificate" . }}
  - {name: TASKYARD_TLS_CLIENT_CA, value: /etc/taskyard/tls/ca.crt}
  - {name: TASKYARD_SERVICE_TOKEN, valueFrom: {{ include "taskyard.token" "TASKYARD_SERVICE_TOKEN" }}}
  - {name: TASKYARD_OPERATOR_TOKEN, valueFrom: {{ include "taskyard.token" "TASKYARD_OPERATOR_TOKEN" }}}
  - {name: TASKYARD_MEMBER_TOKEN, valueFrom: {{ include "taskyard.token" "TASKYARD_MEMBER_TOKEN" }}}
  - {name: TASKYARD_RUNTIME_TOKEN, valueFrom: {{ include "taskyard.token" "TASKYARD_RUNTIME_TOKEN" }}}
  - name: TASKYARD_CONNECTOR_TOKEN
    valueFrom: {secretKeyRef: {name: tokens, key: TASKYARD_CONNECTOR_TOKEN, optional: true}}
{{- if eq .Values.database.mode "bundled" }}
  - name: TASKYARD_DATABASE_URL
    value: postgresql://taskyard@postgres/taskyard?sslmode=verify-full&sslrootcert=/etc/taskyard/tls/ca.crt
  - {name: PGPASSWORD, valueFrom: {{ include "taskyard.token" "POSTGRES_PASSWORD" }}}
{{- else if eq .Values.database.mode "external" }}
  - {name: TASKYARD_DATABASE_URL, valueFrom: {secretKeyRef: {name: database, key: url}}}
  - {name: PGSSLMODE, value: verify-full}
  - {name: PGSSLROOTCERT, value: /etc/taskyard/database/ca.crt}
mounts:
  - {name: database, mountPath: /etc/taskyard/database, readOnly: true}
volumes:
  - {name: database, secret: {secretName: database, items: [{key: ca.crt, path: ca.crt}]}}
{{- end }}
{{- end -}}

{{ include "taskyard.service" (dict "root" . "name" "task-store" "values" .Values.taskStore "own" (include "taskyard.task-store" .)) }}
---
{{ include "taskyard.headless" (dict "name" "task-store" "port" 7601) }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: task-store
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: task-store}
  policyTypes: [Ingress]  # task-store-to-database opens the way out
  ingress:
    - from:
        - podSelector: {matchLabels: {app.kubernetes.io/name: scheduler}}
      ports: [{port: 7601}]
