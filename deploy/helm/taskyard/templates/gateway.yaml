{{- define "taskyard.gateway" }}
image: {{ quote .Values.images.services }}
serve: gateway
ports: [{name: https, containerPort: 7680}]
lifecycle:
  preStop: {sleep: {seconds: 5}}  # until proxies have stopped sending to it
env:
  - {name: TASKYARD_LISTEN, value: "0.0.0.0:7680"}
  {{- include "taskyard.certificate" . }}
  - {name: TASKYARD_SERVER, value: "scheduler:7600"}
{{- end -}}

{{ include "taskyard.service" (dict "root" . "name" "gateway" "values" .Values.gateway "own" (include "taskyard.gateway" .)) }}
---
apiVersion: v1
kind: Service
metadata:
  name: gateway
spec:
  selector: {app.kubernetes.io/name: gateway}
  ports:
    - {name: https, port: 7680, targetPort: https, appProtocol: https}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: gateway
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: gateway}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: 7680}]  # the console and webhooks, from anywhere
  egress:
    - to:
        - podSelector: {matchLabels: {app.kubernetes.io/name: scheduler}}
      ports: [{port: 7600}]
