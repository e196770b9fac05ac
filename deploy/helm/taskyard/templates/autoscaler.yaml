{{- with .Values.runtime }}
{{- if .autoscaling.enabled -}}
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: runtime
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: runtime}
  minReplicas: {{ .replicas }}
  maxReplicas: {{ .autoscaling.maxReplicas }}
  metrics:
    - type: External
      external:
        metric:
          name: taskyard:slots_wanted  # recorded by deploy/prometheus/rules.yaml
          selector: {matchLabels: {workspace: {{ quote .autoscaling.workspace }}}}
        target: {type: AverageValue, averageValue: {{ quote .slots }}}
  behavior:
    scaleDown:
      # The pod that goes may be a busy one, whose tasks then move. So shrink slowly.
      stabilizationWindowSeconds: 900
      policies: [{type: Pods, value: 1, periodSeconds: 600}]
{{- end }}
{{- end }}
