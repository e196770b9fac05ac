{{- define "taskyard.runtime" }}
# A pool of runtimes. They keep nothing: checkpoints carry files and sessions to the next pod.
image: {{ quote .Values.images.runtime }}
serve: runtime-agent
secret: tool-keys  # ANTHROPIC_API_KEY and the like
gracePeriodSeconds: {{ int .Values.runtime.gracePeriodSeconds }}
autoscaled: {{ .Values.runtime.autoscaling.enabled }}
env:
  - {name: TASKYARD_SERVER, value: "scheduler:7600"}
  - {name: TASKYARD_TOKEN, valueFrom: {{ include "taskyard.token" "TASKYARD_RUNTIME_TOKEN" }}}
  - {name: TASKYARD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
  - {name: TASKYARD_DATA_DIR, value: /var/lib/taskyard/runtime}
  - {name: TASKYARD_SLOTS, value: {{ quote .Values.runtime.slots }}}
  - {name: TASKYARD_SSH_DIR, value: /etc/taskyard/ssh}
  {{- if .Values.mutualTLS }}{{ include "taskyard.certificate" . }}{{ end }}
mounts:
  - {name: data, mountPath: /var/lib/taskyard}
  - {name: home, mountPath: /home/taskyard}
  - {name: git-ssh, mountPath: /etc/taskyard/ssh, readOnly: true}
volumes:
  - {name: data, emptyDir: {}}
  - {name: home, emptyDir: {}}
  - {name: git-ssh, secret: {secretName: git-ssh, optional: true, defaultMode: 288}}  # 0440
{{- end -}}

{{ include "taskyard.service" (dict "root" . "name" "runtime" "values" .Values.runtime "own" (include "taskyard.runtime" .)) }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: runtime
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: runtime}
  policyTypes: [Egress]
  egress:
    - to:
        - podSelector: {matchLabels: {app.kubernetes.io/name: scheduler}}
      ports: [{port: 7600}]
    # Models, git hosts and package registries, but no private network and no cloud's metadata service.
    - to:
        {{- include "taskyard.internet" . | nindent 8 }}
      ports: [{port: 22}, {port: 80}, {port: 443}]
