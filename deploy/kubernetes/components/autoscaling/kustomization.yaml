# Scales the pool of runtimes on the queue. Without a metrics adapter it stays at `minReplicas`.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - autoscaler.yaml
patches:
  - path: runtime.yaml
