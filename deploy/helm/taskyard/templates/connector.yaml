{{- define "taskyard.connector" }}
image: {{ quote .Values.images.services }}
serve: connector
secret: connector-secrets  # NOTIFY_TEAM, FORGE_TOKEN and the like
env:
  - {name: TASKYARD_SERVER, value: "scheduler:7600"}
  - {name: TASKYARD_TOKEN, valueFrom: {{ include "taskyard.token" "TASKYARD_CONNECTOR_TOKEN" }}}
  {{- if .Values.mutualTLS }}{{ include "taskyard.certificate" . }}{{ end }}
{{- end -}}

{{ include "taskyard.service" (dict "root" . "name" "connector" "values" .Values.connector "own" (include "taskyard.connector" .)) }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: connector
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: connector}
  policyTypes: [Egress]
  egress:
    - to:
        - podSelector: {matchLabels: {app.kubernetes.io/name: scheduler}}
      ports: [{port: 7600}]
    # Chats, forges and mail servers on the internet. Add a rule for one on a private network.
    - to:
        {{- include "taskyard.internet" . | nindent 8 }}
      ports: [{port: 443}, {port: 465}, {port: 587}]
