{{- define "taskyard.scheduler" }}
image: {{ quote .Values.images.services }}
serve: scheduler
ports: [{name: grpc, containerPort: 7600}]
env:
  - {name: TASKYARD_LISTEN, value: "0.0.0.0:7600"}
  {{- include "taskyard.certificate" . }}
  - {name: TASKYARD_STORE, value: "task-store:7601"}
  - {name: TASKYARD_SERVICE_TOKEN, valueFrom: {{ include "taskyard.token" "TASKYARD_SERVICE_TOKEN" }}}
  {{- if .Values.mutualTLS }}
  - {name: TASKYARD_TLS_CLIENT_CA, value: /etc/taskyard/tls/ca.crt}
  {{- end }}
{{- end -}}

{{ include "taskyard.service" (dict "root" . "name" "scheduler" "values" .Values.scheduler "own" (include "taskyard.scheduler" .)) }}
---
{{ include "taskyard.headless" (dict "name" "scheduler" "port" 7600) }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: scheduler
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: scheduler}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: 7600}]  # the public API, from anywhere
  egress:
    - to:
        - podSelector: {matchLabels: {app.kubernetes.io/name: task-store}}
      ports: [{port: 7601}]
