{{/*
What the five services share: a Deployment, and a budget for disruptions. It takes a dict of `root`, `name`, the
service's `values`, and `own`: the YAML of what sets this service apart, which has `image`, `serve` and `env`, and
may have `secret`, `ports`, `lifecycle`, `mounts`, `volumes`, `gracePeriodSeconds` and `autoscaled`.
*/}}
{{- define "taskyard.service" -}}
{{- $own := fromYaml .own }}
{{- with $own.Error }}{{ fail . }}{{ end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .name }}
spec:
  {{- if not $own.autoscaled }}{{/* Or each upgrade would undo the autoscaler's work. */}}
  replicas: {{ .values.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector: {{ include "taskyard.selector" .name }}
  template:
    metadata:
      labels: {app.kubernetes.io/name: {{ .name }}}
      annotations:
        checksum/settings: {{ toJson .root.Values.settings | sha256sum | quote }}
        prometheus.io/scrape: "true"
        prometheus.io/port: "9090"
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      {{- with $own.gracePeriodSeconds }}
      terminationGracePeriodSeconds: {{ int . }}
      {{- end }}
      {{- include "taskyard.pullSecrets" .root }}
      {{- with pick .values "nodeSelector" "tolerations" }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {{ include "taskyard.selector" .name }}
      containers:
        - name: main
          image: {{ printf "%s:%s" $own.image (.root.Values.images.tag | default .root.Chart.AppVersion) | quote }}
          args: [serve, {{ $own.serve }}]
          envFrom:
            - configMapRef: {name: settings}
            {{- with $own.secret }}
            - secretRef: {name: {{ . }}, optional: true}
            {{- end }}
          env:
            {{- include "taskyard.env" (concat $own.env (.values.env | default list)) | nindent 12 }}
          ports:
            - {name: health, containerPort: 7690}
            - {name: metrics, containerPort: 9090}
            {{- with $own.ports }}{{ toYaml . | nindent 12 }}{{ end }}
          # The kubelet's gRPC probes cannot speak TLS, so they have a port of their own.
          startupProbe:
            grpc: {port: 7690, service: liveness}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 60
          livenessProbe:
            grpc: {port: 7690, service: liveness}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            grpc: {port: 7690}
            periodSeconds: 5
            timeoutSeconds: 3
          {{- with $own.lifecycle }}
          lifecycle: {{- toYaml . | nindent 12 }}
          {{- end }}
          resources: {{- toYaml .values.resources | nindent 12 }}
          securityContext: {{- include "taskyard.confinement" . | nindent 12 }}
          volumeMounts:
            - {name: tls, mountPath: /etc/taskyard/tls, readOnly: true}
            - {name: tmp, mountPath: /tmp}
            {{- with $own.mounts }}{{ toYaml . | nindent 12 }}{{ end }}
      volumes:
        - {name: tmp, emptyDir: {}}
        {{- with $own.volumes }}{{ toYaml . | nindent 8 }}{{ end }}
        - name: tls
          secret: {secretName: {{ .name }}-tls, defaultMode: 288}  # 0440
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ .name }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector: {{ include "taskyard.selector" .name }}
{{- with .values.egress }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $.name }}-more-egress
spec:
  podSelector: {{ include "taskyard.selector" $.name }}
  policyTypes: [Egress]
  egress: {{- toYaml . | nindent 4 }}
{{- end }}
{{- end }}
