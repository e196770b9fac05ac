{{- define "taskyard.selector" -}}
{matchLabels: {app.kubernetes.io/name: {{ . }}}}
{{- end }}

{{/* Of variables with one name only the last stays, since the API server refuses a repeat. */}}
{{- define "taskyard.env" -}}
{{- $last := dict }}{{ $names := list }}{{ $kept := list }}
{{- range . }}{{ $_ := set $last .name . }}{{ $names = append $names .name }}{{ end }}
{{- range uniq $names }}{{ $kept = append $kept (get $last .) }}{{ end }}
{{- toYaml $kept }}
{{- end }}

{{/* The source of a variable that is a key of the Secret `tokens`. */}}
{{- define "taskyard.token" -}}
{secretKeyRef: {name: tokens, key: {{ . }}}}
{{- end }}

{{- define "taskyard.certificate" }}
  - {name: TASKYARD_TLS_CERT, value: /etc/taskyard/tls/tls.crt}
  - {name: TASKYARD_TLS_KEY, value: /etc/taskyard/tls/tls.key}
{{- end }}

{{- define "taskyard.confinement" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: {drop: [ALL]}
{{- end }}

{{- define "taskyard.pullSecrets" }}
      {{- with .Values.images.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
{{- end }}

{{/* Public addresses: no private network, and no cloud's metadata service. */}}
{{- define "taskyard.internet" -}}
- ipBlock:
    cidr: 0.0.0.0/0
    except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
{{- end }}

{{/* A Service for a gRPC port. It takes a dict of `name` and `port`. */}}
{{- define "taskyard.headless" -}}
# Headless, so that callers see every replica and take turns among them. The name keeps resolving while no
# replica is ready, or a cached empty answer would prolong an outage.
apiVersion: v1
kind: Service
metadata:
  name: {{ .name }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: {{ .name }}}
  ports:
    - {name: grpc, port: {{ .port }}, targetPort: grpc}
{{- end }}
