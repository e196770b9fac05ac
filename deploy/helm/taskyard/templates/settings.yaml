apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
data:
  {{- $fixed := dict "TASKYARD_HEALTH_LISTEN" "0.0.0.0:7690" "TASKYARD_METRICS_LISTEN" "0.0.0.0:9090" "TASKYARD_TLS_CA" "/etc/taskyard/tls/ca.crt" }}
  {{- range $name, $value := $fixed }}
  {{- if hasKey $.Values.settings $name }}{{ fail (printf "settings.%s cannot be changed: the pods' ports and mounts rely on it" $name) }}{{ end }}
  {{ $name }}: {{ quote $value }}
  {{- end }}
  {{- range $name, $value := .Values.settings }}
  {{- /* As JSON, a large number keeps its digits. */}}
  {{ quote $name }}: {{ kindIs "string" $value | ternary $value (toJson $value) | quote }}
  {{- end }}
