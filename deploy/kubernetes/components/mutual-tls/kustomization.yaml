# The scheduler, too, asks every caller for a certificate. The task-store always does.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - path: certificates.yaml
