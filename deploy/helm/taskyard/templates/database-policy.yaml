{{- if ne .Values.database.mode "manual" -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: task-store-to-database
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: task-store}
  policyTypes: [Egress]
  egress:
    {{- if eq .Values.database.mode "bundled" }}
    - to:
        - podSelector: {matchLabels: {app.kubernetes.io/name: postgres}}
      ports: [{port: 5432}]
    {{- else }}
    - to:
        - ipBlock: {cidr: {{ required "An external database needs database.network, such as 10.20.0.0/24." .Values.database.network | quote }}}  # your database's network
      ports: [{port: {{ .Values.database.port }}}]
    {{- end }}
{{- end }}
