# Generated from deploy/helm/taskyard by `make manifests`.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: runtime
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: runtime}
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: External
      external:
        metric:
          name: taskyard:slots_wanted  # recorded by deploy/prometheus/rules.yaml
          selector: {matchLabels: {workspace: "default"}}
        target: {type: AverageValue, averageValue: "4"}
  behavior:
    scaleDown:
      # The pod that goes may be a busy one, whose tasks then move. So shrink slowly.
      stabilizationWindowSeconds: 900
      policies: [{type: Pods, value: 1, periodSeconds: 600}]
